package isolation

import (
	"errors"
	"os"
)

func makePipe(string) error { return errors.ErrUnsupported }

// servePipe is never reached, since no pipe can be made.
func servePipe(string, int, func(*os.File)) (hangUp func(), done <-chan struct{}) { return nil, nil }
