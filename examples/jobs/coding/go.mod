// This keeps the tasks, which have bugs on purpose, out of agentbatch's own module.
module coding

go 1.21
