// Runs inside OpenCode, once for each directory. It defines the agent last, so that if
// anything here fails, the run ends with "Agent not found" and not unconfined.
import { appendFileSync, existsSync, lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs"
import { homedir } from "node:os"
import path from "node:path"

const job = JSON.parse(readFileSync(new URL("../job.json", import.meta.url), "utf8"))
const servers = Object.keys(job.servers)
const hasSkills = existsSync(job.skills)
let mainSession

function report(record) {
  if (job.run) appendFileSync(job.run.records, JSON.stringify(record) + "\n")
}

function fail(type, message) {
  report({ type: "error", error: { type, message } })
  throw new Error(message)
}

// resolved follows the links in a path, even one that leads to nothing yet.
function resolved(target) {
  if (existsSync(target)) return realpathSync(target)
  const parent = resolved(path.dirname(target))
  if (lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink()) return resolved(path.resolve(parent, readlinkSync(target)))
  return path.join(parent, path.basename(target))
}

function isWithin(directory, target) {
  const relative = path.relative(resolved(directory), resolved(target))
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative)
}

function pathsOf(call) {
  if (call.tool !== "patch") return [call.input.path ?? "."]
  return [...call.input.patchText.matchAll(/^\s*\*\*\* (?:\w+ File|Move to):(.*)$/gm)].map((header) => header[1].trim())
}

const isOf = (server, tool) => tool.startsWith(`${server}_`)
const isMCP = (tool) => servers.some((server) => isOf(server, tool))
const isAllowed = (tool) => (tool === "skill" ? hasSkills : !job.confined || job.tools.includes(tool) || isMCP(tool))

// lacking returns a server whose tools are not all there.
const lacking = (tools) => servers.find((server) => tools.filter((tool) => isOf(server, tool)).length < job.servers[server])

function confine(directory, call) {
  if (!isAllowed(call.tool)) throw new Error(`Permission denied: ${call.tool}`)
  if (isMCP(call.tool) || call.tool === "shell") return // it has a shell only where an isolation confines it
  if (typeof call.input !== "object") throw new Error("The input must be an object")
  const reads = ["read", "glob", "grep"].includes(call.tool)
  for (const asked of pathsOf(call)) {
    if (typeof asked !== "string") throw new Error("The path must be a string")
    const target = path.resolve(directory, asked.replace(/^~(?=\/|$)/, homedir))
    if (!isWithin(directory, target) && !(reads && isWithin(job.skills, target))) {
      throw new Error(`Permission denied: ${asked} is outside the working directory`)
    }
    if (!reads && /(^|[\\/])\.git($|[\\/])/i.test(path.relative(resolved(directory), resolved(target)))) {
      throw new Error(`Permission denied: ${asked} is git's own, and could run a command`)
    }
  }
}

// Reading a file also loads the AGENTS.md files beside it, as a message from the user.
function isAmbient(directory, message, index) {
  return index > 0 && message.role === "user" && message.content[0]?.text?.startsWith(`Instructions from: ${directory}`)
}

function prepare(opencode, request) {
  const missing = lacking(Object.keys(request.tools))
  if (missing && request.agent === job.agent) fail("agentbatch.mcp", `the CLI did not load the tools of MCP server "${missing}"`)
  mainSession ??= request.sessionID
  if (job.run && request.sessionID === mainSession) {
    if (job.run.resumes && !request.messages.some((message) => message.role === "assistant")) {
      fail("agentbatch.session", `the CLI has no session "${mainSession}"`)
    }
    if (resolved(opencode.location.directory) !== resolved(job.run.directory)) {
      fail("agentbatch.session", `session "${mainSession}" can go on only with ${opencode.location.directory} as cwd`)
    }
    report({ type: "model", model: `${request.model.providerID}/${request.model.id}` })
  }
  request.messages = request.messages.filter((message, index) => !isAmbient(opencode.location.directory, message, index))
  for (const tool of Object.keys(request.tools)) {
    if (!isAllowed(tool)) delete request.tools[tool]
  }
}

// Left alone, OpenCode sends its first request before the servers' tools are known.
async function awaitServers(opencode) {
  const deadline = Date.now() + 60_000
  while (Date.now() < deadline && lacking((await opencode.tool.list()).map((tool) => tool.id))) {
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
}

async function relay(opencode) {
  const tools = new Map()
  const models = new Map()
  for await (const { type, data } of opencode.event.subscribe()) {
    const own = data?.sessionID === mainSession
    if (type === "session.text.delta" && own) report({ type: "delta", part: { messageID: data.assistantMessageID, text: data.delta } })
    else if (type.endsWith(".delta")) report({ type: "delta" })
    else if (type === "session.retry.scheduled") report({ type: "retry", error: data.error })
    else if (type === "session.tool.input.started") tools.set(data.id, data.name)
    else if (type === "session.tool.called" && own) {
      report({ type: "tool_use", part: { id: data.id, tool: tools.get(data.id), state: { status: "running", input: data.input } } })
    } else if (type === "session.step.started") models.set(data.sessionID, `${data.model.providerID}/${data.model.id}`)
    else if (type === "session.step.ended" && !own) {
      report({ type: "subagent_step", model: models.get(data.sessionID), part: { cost: data.cost, tokens: data.tokens } })
    }
  }
}

function define(agent) {
  const rule = (action, effect, resource = "*") => agent.permissions.push({ action, resource, effect })
  agent.mode = "primary"
  if (job.system) agent.system = job.system
  if (job.confined) rule("*", "deny")
  if (job.unbounded) rule("*", "allow")
  for (const action of [...job.tools, ...servers.map((name) => `${name}_*`)]) rule(action, "allow")
  if (job.tools.includes("shell")) rule("external_directory", "allow")
  if (job.tools.includes("read")) rule("read", "deny", "*.env") // OpenCode's own default
  if (hasSkills) {
    rule("skill", "allow")
    rule("external_directory", "allow", path.join(job.skills, "*"))
  }
}

export default {
  id: "agentbatch",
  async setup(opencode) {
    if (job.run) void relay(opencode)
    if (job.confined) await opencode.tool.hook("execute.before", (call) => confine(opencode.location.directory, call))
    if (servers.length > 0) await opencode.session.hook("prompt", () => awaitServers(opencode))
    await opencode.session.hook("context", (request) => prepare(opencode, request))
    await opencode.agent.transform((agents) => agents.update(job.agent, define))
  },
}
