package suite

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

// server is an MCP server, with each ${NAME} still as written.
type server struct {
	providers.MCPServer
	bearer located
	// references are the values that may read the caller's environment, and so may the command's words.
	references, words []located
}

func (s server) String() string { return fmt.Sprint(s.MCPServer, s.bearer.text) }

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func (l *loader) server(n node) (server, bool) {
	var s server
	before := len(l.faults)
	text := func(n node) string {
		value, _ := l.envValue(n)
		s.references = append(s.references, value)
		return value.text
	}
	texts := func(n node, check func(name node)) map[string]string {
		values := map[string]string{}
		for name, value := range l.pairs(n) {
			check(name)
			values[name.Value] = text(value)
		}
		return values
	}
	remote := map[string]func(node){
		"url": func(n node) { s.URL = text(n); l.checkURL(n) },
		"transport": func(n node) {
			transport, _ := oneOf("transport", "http", "sse")(l, n)
			s.SSE = transport == "sse"
		},
		"headers":          func(n node) { s.Headers = texts(n, l.checkHeader) },
		"bearer_token_env": func(n node) { s.bearer = l.bearer(n) },
	}
	local := map[string]func(node){
		"command": func(n node) {
			s.Command = l.argv(n)
			for _, word := range n.items() {
				value, _ := l.envValue(word)
				s.words = append(s.words, value)
			}
		},
		"env": func(n node) { s.Env = texts(n, func(name node) { l.envName(name) }) },
		"cwd": func(n node) { s.Dir, _ = l.existing(n) },
	}
	readers := map[string]func(node){
		"include_tools": func(n node) {
			if s.Include, _ = listOf((*loader).word)(l, n); len(s.Include) == 0 {
				l.fault(n.at(), "this leaves the server no tool")
			}
		},
		"exclude_tools": func(n node) { s.Exclude, _ = listOf((*loader).word)(l, n) },
		"timeout":       func(n node) { s.Timeout, _ = l.timeout(n) },
	}
	maps.Copy(readers, remote)
	maps.Copy(readers, local)
	if l.fields(n, readers); len(l.faults) > before {
		return s, false
	}

	kind, foreign := "url", local
	if s.Command != nil {
		kind, foreign = "command", remote
	} else if s.URL == "" {
		l.fault(n.at(), `an MCP server needs "url" or "command"`)
		return s, false
	}
	for key := range l.pairs(n) {
		if foreign[key.Value] != nil {
			l.fault(key.at(), "an MCP server with a %q takes no %q", kind, key.Value)
		}
	}
	return s, len(l.faults) == before
}

func (l *loader) checkURL(n node) {
	if address, err := url.Parse(n.Value); !strings.Contains(n.Value, "${") && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
		l.mismatch(n, "an address that starts with http:// or https://")
	}
}

func (l *loader) checkHeader(name node) {
	if !headerName.MatchString(name.Value) {
		l.fault(name.at(), "%q is not the name of a header", name.Value)
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (l *loader) bearer(n node) located {
	name, ok := l.located(n)
	if ok && !variableName.MatchString(name.text) {
		l.fault(n.at(), "expected the name of an environment variable, without ${}")
		l.faults[len(l.faults)-1].Source = "" // it may be the token itself
	}
	return name
}

// token returns the server's bearer token as a value to resolve: the job's own variable, or else the caller's.
func (s server) token(env map[string]located) located {
	if s.bearer.text == "" {
		return located{}
	}
	return cmp.Or(env[s.bearer.text], located{"${" + s.bearer.text + "}", s.bearer.at})
}

func (s *settings) mcpServers() map[string]providers.MCPServer {
	if len(s.servers) == 0 {
		return nil
	}
	servers := map[string]providers.MCPServer{}
	for name, server := range s.servers {
		if token := server.token(s.env); token.text != "" {
			headers := map[string]string{"Authorization": "Bearer " + token.text}
			for header, value := range server.Headers {
				if !strings.EqualFold(header, "Authorization") {
					headers[header] = value
				}
			}
			server.Headers = headers
		}
		servers[name] = server.MCPServer
	}
	return servers
}

// references lists the values that may read the caller's environment.
func (s *settings) references() []located {
	all := slices.Collect(maps.Values(s.env))
	for _, server := range s.servers {
		all = append(append(all, server.references...), server.token(s.env))
	}
	return all
}

var credentialName = regexp.MustCompile(`(?i)token|secret|key|passw|auth`)

// serversCredentials names the variables that are read for the MCP servers, and that the agent has no use for.
func (s *settings) serversCredentials() (names []string) {
	for _, server := range s.servers {
		for _, value := range append(slices.Clone(server.references), server.token(nil)) {
			for _, match := range envReference.FindAllStringSubmatch(value.text, -1) {
				isCredential := match[1] != "" && (match[1] == server.bearer.text || credentialName.MatchString(match[1]))
				if isCredential && len(secret.Names([]string{match[1]})) == 0 { // the CLI may need a model's key
					names = append(names, match[1])
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
