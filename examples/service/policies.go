package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

// policyFile is the layout of policies.yaml.
type policyFile struct {
	Prices retry.Config `yaml:"prices"`
	Client retry.Config `yaml:"client"`
}

type policies struct{ prices, client retry.Policy }

// loadPolicies is called once, at start-up: a mistake then stops the program, and
// all calls share each policy's Throttle.
func loadPolicies(path string, logger *slog.Logger) (policies, error) {
	file, err := readPolicyFile(path)
	if err != nil {
		return policies{}, err
	}
	prices, pricesErr := newPolicy("prices", file.Prices, logger)
	client, clientErr := newPolicy("client", file.Client, logger)
	if err := errors.Join(pricesErr, clientErr); err != nil {
		return policies{}, fmt.Errorf("%s: %w", path, err)
	}
	return policies{prices: prices, client: client}, nil
}

func readPolicyFile(path string) (file policyFile, err error) {
	f, err := os.Open(path)
	if err != nil {
		return file, err
	}
	defer f.Close() //nolint:errcheck // it was only read

	decoder := yaml.NewDecoder(f)
	decoder.KnownFields(true) // or a misspelt section is dropped in silence
	for err == nil {          // and so is whatever follows a "---"
		err = decoder.Decode(&file)
	}
	if err != io.EOF {
		return file, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func newPolicy(name string, config retry.Config, logger *slog.Logger) (retry.Policy, error) {
	policy, err := config.Apply(retry.Policy{Name: name, Logger: logger})
	if err != nil {
		return policy, fmt.Errorf("%s: %w", name, err)
	}
	return retryotel.Instrument(policy), nil // last, so that the gauges find the Throttle
}
