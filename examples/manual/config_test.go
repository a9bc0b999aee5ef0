package manual_test

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/retry/retry"
)

func policyFromYAML(file io.Reader) (retry.Policy, error) {
	var config retry.Config
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true) // or a misspelt key is dropped in silence
	if err := decoder.Decode(&config); err != nil && !errors.Is(err, io.EOF) {
		return retry.Policy{}, err
	}
	if err := config.Set(os.Getenv("PRICES_RETRY")); err != nil { // such as max_attempts=5,budget=10s
		return retry.Policy{}, err
	}
	return config.Apply(retry.Policy{Name: "prices"})
}

// configSources decode strictly, and hold the same policy.
var configSources = map[string]struct {
	text   string
	decode func(text string, c *retry.Config) error
}{
	"JSON": {`{"max_attempts": 6, "base": "100ms", "factor": 3, "max_delay": "2s", "jitter": "full", "budget": "0"}`,
		func(text string, c *retry.Config) error {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.DisallowUnknownFields()
			return decoder.Decode(c)
		}},
	"YAML": {configYAML, func(text string, c *retry.Config) error {
		decoder := yaml.NewDecoder(strings.NewReader(text))
		decoder.KnownFields(true)
		return decoder.Decode(c)
	}},
	"TOML": {"max_attempts = 6\nbase = '100ms'\nfactor = 3\nmax_delay = '2s'\njitter = 'full'\nbudget = '0'",
		func(text string, c *retry.Config) error {
			return toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(c)
		}},
	"viper": {configYAML, func(text string, c *retry.Config) error {
		v := viper.New()
		v.SetConfigType("yaml")
		return errors.Join(v.ReadConfig(strings.NewReader(text)), v.UnmarshalExact(c))
	}},
	"flag": {configText, func(text string, c *retry.Config) error {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		flags.Var(c, "retry", "")
		return flags.Parse([]string{"-retry", text})
	}},
	"pflag": {configText, func(text string, c *retry.Config) error {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		flags.Var(c, "retry", "")
		return flags.Parse([]string{"--retry", text})
	}},
}

const (
	configYAML = "max_attempts: 6\nbase: 100ms\nfactor: 3\nmax_delay: 2s\njitter: 'Full '\nbudget: 0"
	configText = "max_attempts=6,base=100ms,factor=3,max_delay=2s,jitter=full,budget=0"
)

var configured = retry.Policy{
	MaxAttempts: 6, Backoff: retry.Exponential{Base: 100 * time.Millisecond, Factor: 3}, MaxDelay: 2 * time.Second, Jitter: retry.FullJitter(),
}

func TestConfigIsTheSameFromEverySource(t *testing.T) {
	for name, source := range configSources {
		var config retry.Config
		require.NoError(t, source.decode(source.text, &config), name)
		policy, err := config.Apply(retry.Policy{Budget: time.Second})
		require.NoError(t, err, name)
		assert.Equal(t, configured.Schedule(), policy.Schedule(), name)

		assert.Error(t, source.decode(strings.Replace(source.text, "max_delay", "max_dealy", 1), new(retry.Config)), name)
	}
}

func TestConfigFromTheEnvironmentOverridesTheFile(t *testing.T) {
	t.Setenv("PRICES_RETRY", configText)
	for _, file := range []string{"", "max_attempts: 2"} {
		policy, err := policyFromYAML(strings.NewReader(file))
		require.NoError(t, err)
		assert.Equal(t, configured.Schedule(), policy.Schedule())
	}
}

func TestConfigMistakesInYAML(t *testing.T) {
	for file, want := range map[string]string{
		"max_attempts: 0": "max_attempts is 0; want 1 for no retries",
		"base: 1000":      `base is "1000"; want a duration with a unit`,
		"steps: [1s, 30]": `steps[1] is "30"; want a duration with a unit`,
	} {
		_, err := policyFromYAML(strings.NewReader(file))
		assert.ErrorContains(t, err, want)
	}
}

func TestConfigWritesOnlyTheKeysThatAreSet(t *testing.T) {
	config := retry.Config{Base: "1s"}
	asJSON, errJSON := json.Marshal(config)
	asYAML, errYAML := yaml.Marshal(config)
	asTOML, errTOML := toml.Marshal(config)
	require.NoError(t, errors.Join(errJSON, errYAML, errTOML))
	assert.Equal(t, []string{`{"base":"1s"}`, "base: 1s\n", "base = '1s'\n"}, []string{string(asJSON), string(asYAML), string(asTOML)})
}
