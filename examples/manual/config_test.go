package manual_test

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	burntsushi "github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
	oldyaml "gopkg.in/yaml.v3"

	"github.com/retry/retry"
)

func policyFromYAML(file []byte) (retry.Policy, error) {
	var config retry.Config
	if err := yaml.Unmarshal(file, &config); err != nil {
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
		policy, err := policyFromYAML([]byte(file))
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
		_, err := policyFromYAML([]byte(file))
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

// file is a configuration in which a Config has a key of its own.
type file struct {
	Retry retry.Config `yaml:"retry" toml:"retry"`
}

var yamlDecoders = map[string]func([]byte, any) error{"v2": yamlv2.Unmarshal, "v3": yaml.Unmarshal, "gopkg.in": oldyaml.Unmarshal}

func TestPlainDecodersReadWhatPeopleType(t *testing.T) {
	for text, want := range map[string]string{
		"retry: {maxAttempts: 10, Max-Delay: 2s}":                        "max_attempts=10,max_delay=2s",
		"retry: {MAX_ATTEMPTS: unlimited, budget: 0, steps: [0, 1s]}":    "max_attempts=-1,steps=0/1s,budget=0",
		"retry: {max_attempts: 1e3, factor: 2, reconnect_at_once: yes}":  "max_attempts=1000,factor=2,reconnect_at_once=true",
		"retry: {max_attempts: 0x10, reconnect_at_once: off, budget: ~}": "max_attempts=16,reconnect_at_once=false",
		"usual: &u {base: 1s, budget: 2s}\nretry: {<<: *u, budget: 1m}":  "base=1s,budget=1m",
		"retry:": "",
	} {
		for name, unmarshal := range yamlDecoders {
			var f file
			require.NoError(t, unmarshal([]byte(text), &f), "%s: %s", name, text)
			assert.Equal(t, want, f.Retry.String(), "%s: %s", name, text)
		}
	}
	for _, text := range []string{"[retry]\nmaxAttempts = 'unlimited'\nsteps = [0, '1s']", "retry = {max-attempts = -1, steps = ['0', '1s']}"} {
		var f file
		meta, err := burntsushi.Decode(text, &f)
		require.NoError(t, err, text)
		assert.Equal(t, "max_attempts=-1,steps=0/1s", f.Retry.String())
		assert.Empty(t, meta.Undecoded())
	}
}

func TestPlainDecodersRefuseAMisspeltKey(t *testing.T) {
	const want = `unknown key "max_retries"; want one of max_attempts, base,`
	for name, unmarshal := range yamlDecoders {
		assert.ErrorContains(t, unmarshal([]byte("retry: {max_retries: 9}"), new(file)), want, name)
		assert.ErrorContains(t, unmarshal([]byte("retry: {max_attempts: 9, maxAttempts: 9}"), new(file)), "the same key", name)
	}
	assert.ErrorContains(t, burntsushi.Unmarshal([]byte("[retry]\nmax_retries = 9"), new(file)), want)
}

func TestGoTOMLReadsAnInlineTable(t *testing.T) {
	var f file
	require.NoError(t, toml.Unmarshal([]byte("retry = {max_attempts = 3}"), &f))
	assert.Equal(t, "max_attempts=3", f.Retry.String())
}

func TestMarshalledConfigReadsBackTheSame(t *testing.T) {
	full := retry.Config{
		MaxAttempts: new(math.MaxInt), Factor: new(1.0 / 3), Steps: []string{"0", "1m 30s"}, Jitter: " Full", Budget: "0",
		ReconnectAtOnce: new(false), ThrottleBurst: new(0), ThrottleRatio: new(1e-300),
	}
	for name, codec := range map[string]struct {
		marshal   func(any) ([]byte, error)
		unmarshal func([]byte, any) error
	}{
		"JSON": {json.Marshal, json.Unmarshal}, "YAML": {yaml.Marshal, yaml.Unmarshal},
		"BurntSushi": {burntsushi.Marshal, burntsushi.Unmarshal}, "go-toml": {toml.Marshal, toml.Unmarshal},
	} {
		for _, config := range []retry.Config{{}, full} {
			text, err := codec.marshal(file{config})
			require.NoError(t, err, name)
			var back file
			require.NoError(t, codec.unmarshal(text, &back), name)
			assert.Equal(t, config, back.Retry, name)
		}
	}
}
