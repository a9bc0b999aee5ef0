package retry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The limits on a Config's text, far above those of any real file.
const (
	maxConfigText  = 64 << 10 // bytes, for Set and UnmarshalJSON
	maxConfigValue = 1000     // bytes
	maxConfigSteps = 1000
)

// Set adds the keys in text to c. The text is like
//
//	max_attempts=3,base=100ms
//	steps=1s/5s/30s,jitter=none
//
// A key with no value is unset. Letter case and spaces do not matter, and an empty
// text adds nothing. With an error, c is unchanged. Set checks the keys, numbers and
// booleans; Apply checks the rest.
//
// With String and Type, it makes *Config a flag.Value and a pflag.Value.
func (c *Config) Set(text string) error {
	return c.update(len(text), func(all settings) error {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			key, value, ok := strings.Cut(item, "=")
			if !ok {
				return fmt.Errorf("%s has no value; want key=value, with commas between keys and slashes between steps", quote(item))
			}
			s, err := all.find(strings.TrimSpace(key))
			if err == nil {
				err = s.set(strings.TrimSpace(value))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// UnmarshalJSON adds the keys of an object to c, as Set does. So an unknown key is an
// error, and so are two spellings of one key.
func (c *Config) UnmarshalJSON(data []byte) error {
	return c.update(len(data), func(all settings) error {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber() // a float64 cannot hold every int
		if err := decoder.Decode(&document); err != nil {
			return err
		}
		return all.decode(document)
	})
}

// UnmarshalYAML is UnmarshalJSON for go.yaml.in/yaml and gopkg.in/yaml, which call it.
func (c *Config) UnmarshalYAML(unmarshal func(any) error) error {
	var document map[string]any
	if err := unmarshal(&document); err != nil {
		return err
	}
	return c.update(0, func(all settings) error { return all.decode(document) })
}

// UnmarshalTOML is UnmarshalJSON for github.com/BurntSushi/toml, which calls it.
func (c *Config) UnmarshalTOML(document any) error {
	return c.update(0, func(all settings) error { return all.decode(document) })
}

// update changes c through its settings, from a text of this size, or else leaves it as it is.
func (c *Config) update(size int, change func(settings) error) error {
	if size > maxConfigText {
		return invalid(fmt.Errorf("the text has %d bytes; want at most %d", size, maxConfigText))
	}
	next := *c
	if err := cmp.Or(change(next.settings()), next.checkSize()); err != nil {
		return invalid(err)
	}
	*c = next
	return nil
}

// checkSize keeps the work of Apply, and its messages, within bounds.
func (c *Config) checkSize() error {
	if len(c.Steps) > maxConfigSteps {
		return fmt.Errorf("steps has %d elements; want at most %d", len(c.Steps), maxConfigSteps)
	}
	for _, s := range c.settings() {
		values := []string{s.value}
		if s.list != nil {
			values = *s.list
		}
		for _, value := range values {
			if len(value) > maxConfigValue {
				return fmt.Errorf("%s has a value of %d bytes; want at most %d", s.key, len(value), maxConfigValue)
			}
		}
	}
	return nil
}

// quote shows a user's text in a message, cut short if it is long.
func quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(text[:most]) + "..."
	}
	return strconv.Quote(text)
}

// String returns the keys that are set, as text that Set reads back.
func (c *Config) String() string {
	if c == nil {
		return ""
	}
	var items []string
	for _, s := range c.settings() {
		if s.value != "" {
			items = append(items, s.key+"="+s.value)
		}
	}
	return strings.Join(items, ",")
}

// Type returns "policy", which pflag shows in a flag's usage.
func (*Config) Type() string { return "policy" }

// setting is a field of a Config as text, which is empty if the field is unset.
type setting struct {
	key, value string
	set        func(string) error

	// What kind the field is, for a decoder.
	isString, isBool bool
	list             *[]string
}

// settings is the one table of keys.
type settings []setting

func (c *Config) settings() settings {
	parseFloat := func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }
	parseBool := func(s string) (bool, error) { return strconv.ParseBool(strings.ToLower(s)) }
	return settings{
		typedSetting("max_attempts", &c.MaxAttempts, parseAttempts, "a whole number, which is -1 for no limit"),
		textSetting("base", &c.Base),
		textSetting("overload_base", &c.OverloadBase),
		typedSetting("factor", &c.Factor, parseFloat, "a number"),
		listSetting("steps", &c.Steps),
		textSetting("max_delay", &c.MaxDelay),
		textSetting("jitter", &c.Jitter),
		textSetting("reset_after", &c.ResetAfter),
		textSetting("max_retry_after", &c.MaxRetryAfter),
		textSetting("budget", &c.Budget),
		textSetting("attempt_timeout", &c.AttemptTimeout),
		textSetting("warn_after", &c.WarnAfter),
		textSetting("throttle_wait", &c.ThrottleWait),
		typedSetting("reconnect_at_once", &c.ReconnectAtOnce, parseBool, "true or false"),
		typedSetting("throttle_burst", &c.ThrottleBurst, strconv.Atoi, "a whole number"),
		typedSetting("throttle_ratio", &c.ThrottleRatio, parseFloat, "a number"),
	}
}

func textSetting(key string, field *string) setting {
	return setting{key: key, value: *field, isString: true, set: func(text string) error {
		*field = text
		return nil
	}}
}

func listSetting(key string, field *[]string) setting {
	return setting{key: key, value: strings.Join(*field, "/"), list: field, set: func(text string) error {
		*field = nil
		if text != "" {
			for item := range strings.SplitSeq(text, "/") {
				*field = append(*field, strings.TrimSpace(item))
			}
		}
		return nil
	}}
}

func typedSetting[T int | float64 | bool](key string, field **T, parse func(string) (T, error), want string) setting {
	s := setting{key: key, set: func(text string) error {
		*field = nil
		if text = strings.TrimSpace(text); text == "" {
			return nil
		}
		value, err := parse(text)
		if err != nil {
			return fmt.Errorf("%s is %s; want %s", key, quote(text), want)
		}
		*field = &value
		return nil
	}}
	_, s.isBool = any(*field).(*bool)
	if *field != nil {
		s.value = fmt.Sprint(**field)
	}
	return s
}

// find returns the setting for a key, however its words are joined.
func (all settings) find(key string) (*setting, error) {
	var known []string
	for i, s := range all {
		if strings.EqualFold(letters(s.key), letters(key)) {
			return &all[i], nil
		}
		known = append(known, s.key)
	}
	return nil, fmt.Errorf("unknown key %s; want one of %s", quote(key), strings.Join(known, ", "))
}

func letters(key string) string {
	return strings.Join(strings.FieldsFunc(key, func(r rune) bool { return r == '_' || r == '-' || unicode.IsSpace(r) }), "")
}

// decode sets the keys of a document, as a decoder has left it.
func (all settings) decode(document any) error {
	values, ok := document.(map[string]any)
	if !ok && document != nil {
		return fmt.Errorf("the value is %s; want keys such as max_attempts", quote(fmt.Sprint(document)))
	}
	spelt := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		s, err := all.find(key)
		if err != nil {
			return err
		}
		if other, twice := spelt[s.key]; twice {
			return fmt.Errorf("%s and %s are the same key; want one of them", quote(other), quote(key))
		}
		spelt[s.key] = key
		if err := s.decode(values[key]); err != nil {
			return err
		}
	}
	return nil
}

func (s *setting) decode(value any) error {
	if value == nil && s.isString {
		return nil // the decoders' own rule: null clears only what can be nil
	}
	elements, isList := value.([]any)
	if !isList || s.list == nil {
		text, err := s.textOf(value)
		if err != nil {
			return err
		}
		return s.set(text)
	}
	*s.list = []string{}
	for _, element := range elements {
		text, err := s.textOf(element)
		if err != nil {
			return err
		}
		if element != nil {
			*s.list = append(*s.list, text)
		}
	}
	return nil
}

// textOf returns a decoded value as Set would be given it.
func (s *setting) textOf(value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return "", nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil // so that 1e6 is a whole number
	case string:
		if s.isBool { // YAML reads these words as booleans only for a field that is one
			switch strings.ToLower(v) {
			case "y", "yes", "on":
				return "true", nil
			case "n", "no", "off":
				return "false", nil
			}
		}
		return v, nil
	case json.Number, bool, int, int64, uint64:
		return fmt.Sprint(v), nil
	}
	return "", fmt.Errorf("%s is %s; want a single value", s.key, quote(fmt.Sprint(value)))
}

func parseAttempts(text string) (int, error) {
	if isUnlimited(text) {
		return Unlimited, nil
	}
	return strconv.Atoi(text)
}

func isUnlimited(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "unlimited") }
