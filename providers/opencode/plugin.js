// Runs inside OpenCode, for one attempt. It defines the agent last, so that if
// anything here fails, the run ends with "Agent not found" and not unconfined.
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import path from "node:path"

const job = JSON.parse(readFileSync(new URL("../job.json", import.meta.url), "utf8"))
const root = realpathSync(job.directory)

// resolved follows the links in a path, as far as it exists.
function resolved(target) {
  if (existsSync(target)) return realpathSync(target)
  return path.join(resolved(path.dirname(target)), path.basename(target))
}

function confine(call) {
  const asked = call.input?.path ?? "."
  if (typeof call.input !== "object" || typeof asked !== "string") throw new Error("The path must be a string")
  const target = resolved(path.resolve(job.directory, asked.replace(/^~(?=\/|$)/, homedir)))
  const relative = path.relative(root, target)
  if (relative.split(path.sep)[0] === ".." || path.isAbsolute(relative)) {
    throw new Error(`Permission denied: ${asked} is outside the working directory`)
  }
}

// Reading a file also loads the AGENTS.md files beside it, as a message from the user.
function isAmbient(message, index) {
  return index > 0 && message.role === "user" && message.content[0]?.text?.startsWith(`Instructions from: ${job.directory}`)
}

function prepare(request) {
  writeFileSync(job.modelFile, `${request.model.providerID}/${request.model.id}`) // no event names it
  request.messages = request.messages.filter((message, index) => !isAmbient(message, index))
  delete request.tools.skill
}

function define(agent) {
  agent.mode = "primary"
  if (job.system) agent.system = job.system
  agent.permissions.push(
    { action: "*", resource: "*", effect: "deny" },
    ...job.tools.map((action) => ({ action, resource: "*", effect: "allow" })),
  )
  // OpenCode's own default, which the rules above replace.
  if (job.tools.includes("read")) agent.permissions.push({ action: "read", resource: "*.env", effect: "deny" })
}

export default {
  id: "agentbatch",
  async setup(opencode) {
    await opencode.tool.hook("execute.before", confine)
    await opencode.session.hook("context", prepare)
    await opencode.agent.transform((agents) => agents.update(job.agent, define))
  },
}
