package recognize

// llmTexts has the form that older versions of both vendors' SDKs give to an error in mid-stream.
var llmTexts = []text{{starts: "received error while streaming: ", read: readLLMBody}}

// llmType knows OpenAI's and Anthropic's SDKs, whose status and headers the general rules read.
func llmType(t errorType) reader {
	switch {
	case !t.under("github.com/openai/openai-go") && !t.under("github.com/anthropics/anthropic-sdk-go"):
		return nil
	case t.name == "StreamError":
		return byText(llmTexts)
	}
	return readLLM
}

func readLLM(err error, seen Flags) Verdict {
	if intOf(fieldOf(err, "StatusCode")) == 409 && seen&DoNotRetry == 0 { // both SDKs take it for a lock timeout
		return ranked(rankConvention, Transient)
	}
	if e, ok := err.(interface{ RawJSON() string }); ok {
		return readLLMBody(err, e.RawJSON(), seen)
	}
	return Verdict{}
}

func readLLMBody(_ error, body string, seen Flags) Verdict {
	return llmVerdict(seen, append(jsonStrings(body, `"type"`), jsonStrings(body, `"code"`)...)...)
}

// llmVerdict judges the type and the code of an error from an LLM's API. Most count only
// in mid-stream, where there is no failed status, as they are vaguer than a status.
func llmVerdict(seen Flags, names ...string) (v Verdict) {
	for _, name := range names {
		switch name {
		case "insufficient_quota":
			return emptyAccount(seen)
		case "rate_limit_error", "rate_limit_exceeded":
			v = v.Over(ranked(rankStatusField, Overloaded).with(RateLimit))
		case "overloaded_error":
			v = v.Over(ranked(rankStatusField, Overloaded))
		case "api_error", "server_error", "timeout_error":
			v = v.Over(ranked(rankStatusField, Transient))
		case "invalid_request_error", "authentication_error", "permission_error", "not_found_error", "billing_error":
			v = v.Over(ranked(rankBody, Permanent))
		}
	}
	if seen&failedStatus != 0 {
		return Verdict{}
	}
	return v
}

// emptyAccount yields to a wait, as some providers use the same code for a quota that comes back.
func emptyAccount(seen Flags) Verdict {
	switch {
	case seen&(HasRetryAfter|DoNotRetry) == HasRetryAfter:
		return ranked(rankAWSStyleCode, Overloaded).with(RateLimit)
	case seen&serverStatus != 0:
		return Verdict{}
	}
	return Verdict{answer: emptyAccountAnswer}
}

const emptyAccountAnswer = rankAWSStyleCode | answer(Permanent)

// ChainEnded returns v once a whole chain has been read. A reader knows only what lies
// above its error, but an empty account yields to a wait or a 5xx beneath it too.
func (v Verdict) ChainEnded() Verdict {
	if v.answer == emptyAccountAnswer && (v.RetryAfter > 0 || v.Has(HasRetryAfter|serverStatus)) && !v.Has(DoNotRetry) {
		v.answer = rankAWSStyleCode | answer(Overloaded)
	}
	return v
}
