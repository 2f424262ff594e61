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

export default {
  id: "agentbatch-record",
  setup(opencode) {
    void relay(opencode)
  },
}
