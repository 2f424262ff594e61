// Runs inside the Gemini CLI, before it starts. The CLI sends the model each GEMINI.md that it
// finds readable in the project, even one that links to a file outside. This hides them from that search.
const fs = require("node:fs")
const path = require("node:path")

const access = fs.promises.access
fs.promises.access = (file, mode) => {
  const name = String(file)
  const ambient = mode === fs.constants.R_OK && path.basename(name) === "GEMINI.md" && path.dirname(name) !== __dirname
  return ambient ? Promise.reject(new Error("not inherited")) : access(file, mode)
}

// Over ACP, it reads a project's settings for each session, when it has already been told to trust the directory.
const existsSync = fs.existsSync
fs.existsSync = (file) => {
  const name = String(file)
  return (!/[\\/]\.gemini[\\/](settings\.json|\.env|policies)$/.test(name) || path.dirname(name) === __dirname) && existsSync(file)
}
require("node:module").syncBuiltinESMExports()

// The agent's own commands are left alone.
process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(/ ?--require="[^"]*preload\.cjs"$/, "")
