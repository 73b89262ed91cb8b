package client_test

import (
	"testing"

	"github.com/writ/writ/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Exit(m.Run()) }
