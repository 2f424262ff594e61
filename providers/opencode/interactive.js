// Runs inside OpenCode under its terminal interface, and writes down the events of the conversation.
import { appendFileSync } from "node:fs"

const record = new URL("../session.jsonl", import.meta.url)

async function relay(opencode) {
  let mainSession
  for await (const { type, data } of opencode.event.subscribe()) {
    if (type === "session.inbox.enqueued") mainSession ??= data.sessionID
    if (mainSession && data?.sessionID === mainSession && !type.endsWith(".delta")) {
      appendFileSync(record, JSON.stringify({ type, data }) + "\n")
    }
  }
}

// Given a model that it cannot reach, the interface silently takes another, which may be a hosted one.
const asked = JSON.parse(process.env.OPENCODE_CONFIG_CONTENT).model?.split("#")[0]
let begun = false

function checkModel({ model }) {
  const got = `${model.providerID}/${model.id}`
  if (asked && !begun && got !== asked) throw new Error(`${asked} was asked for, and OpenCode chose ${got}`)
  begun = true
}

export default {
  id: "agentbatch-record",
  async setup(opencode) {
    void relay(opencode)
    await opencode.session.hook("context", checkModel)
  },
}
