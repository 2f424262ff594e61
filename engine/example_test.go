package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

func ExampleRun() {
	s, err := suite.Load("../examples/jobs/quickstart.yaml", suite.Options{
		Providers: builtin.Providers(),
		Environ:   os.Environ(),
		Override:  suite.Overrides{Concurrency: 1},
	})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	outcome, err := engine.Run(context.Background(), s, engine.Options{
		Dir:      dir,
		OnResult: func(r *manifest.Result) { fmt.Println(r.ID, r.Status, string(r.JSON)) },
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("gate met:", outcome.Summary.GateMet())
	// Output:
	// capitals/fr/echo/1 passed {"capital":"Paris"}
	// capitals/jp/echo/1 passed {"capital":"Tokyo"}
	// capitals/ke/echo/1 passed {"capital":"Nairobi"}
	// gate met: true
}
