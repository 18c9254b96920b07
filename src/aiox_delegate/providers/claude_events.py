"""Reading Claude Code's events and its session file."""

from typing import Any

from msgspec.structs import replace

from aiox_delegate.model.execution import Failure, FailureClass, Report, Request, Usage, greater, total
from aiox_delegate.providers.base import as_json
from aiox_delegate.providers.transcript import SessionFile, Transcript, action, counted, exited, since

_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MODEL_INPUT_TOKENS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
_MOST_REFUSALS = 3  # A login that has only expired is renewed after the first.
# The codes that claude puts on a message's `error`, and on a result's `api_error` and `terminal_reason`.
_CODES: dict[object, FailureClass] = {
    "authentication_failed": "authentication",
    "billing_error": "quota",
    "usage_limit_reached": "quota",
    "prompt_too_long": "context",
}


class ClaudeTranscript(Transcript):
    def __init__(self) -> None:
        super().__init__()
        self._refusals = 0
        self._command: object = None  # The id of the shell command that is under way.
        self._error_code: object = None
        self._spent_plan: Failure | None = None
        self._last_message: object = None
        self._streamed = Usage()
        self._last_object = ""  # The newest text that holds a JSON object.
        self._is_structured = False
        self._tokens_are_totals = False

    def event(self, event: dict[str, Any]) -> str | None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.session = session  # A result names even a conversation that does not exist.
                self.finished = False
            case {"type": "system", "subtype": "permission_denied", "tool_name": tool}:
                self._command = None
                return f"denied: {tool}"
            case {"type": "system", "subtype": "api_retry"}:
                return self._retrying(event)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._note_limit(limit)
            case {"type": "assistant", "error": str(code)}:  # claude wrote this message, and the model did not.
                self._error_code = code
            case {"type": "assistant" | "user" as role, "message": {"content": list()} as message}:
                return self._message(role, message)
            case {"type": "result"}:
                return self._result(event)
        return None

    def _retrying(self, event: dict[str, Any]) -> str:
        status = event.get("error_status")
        reason = f"{event.get('error')} (status {status})" if status else "cannot connect to the model"
        if self.retry(reason).kind == "authentication":
            self._refusals += 1
        self.last_error = self._spent_plan or self.last_error
        self.hopeless = self._refusals >= _MOST_REFUSALS or self._spent_plan is not None
        return f"warning: {reason}"

    def _note_limit(self, limit: dict[str, Any]) -> None:
        """A spent plan and a rate limit are both HTTP 429. Only this event tells them apart."""
        if limit.get("status") != "rejected" or limit.get("isUsingOverage"):
            self._spent_plan = None
            return
        resets_at = limit.get("resetsAt")
        is_a_time = isinstance(resets_at, int | float) and 0 < resets_at < 2**35
        self._spent_plan = Failure("quota", "claude's usage limit is reached", resets_at if is_a_time else None)

    def _message(self, role: str, message: dict[str, Any]) -> str | None:
        self._refusals = 0
        if role == "assistant":
            self.finished = False  # A background command's end wakes the model after a result.
            self._count(message)
        shown = [self._block(role, block) for block in message["content"]]
        return "\n".join(filter(None, shown)) or None

    def _count(self, message: dict[str, Any]) -> None:
        """Each block of a message comes as an event of its own, with the usage of the whole."""
        if message.get("id") != self._last_message:
            self._last_message = message.get("id")
            self._streamed = total([self._streamed, _tokens(message.get("usage"))])
            self.so_far = greater(self.so_far, self._streamed)

    def _block(self, role: str, block: dict[str, Any]) -> str | None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant":
                if "{" in text:
                    self._last_object = text
                return self.say(text)
            case {"type": "tool_use", "name": tool}:
                if tool == "Bash":
                    self._command = block.get("id")
                return self.calls(None, action(tool, block.get("input")))
            case {"type": "tool_result", "content": str(output)}:
                return self._tool_result(block.get("tool_use_id"), output, bool(block.get("is_error")))
        return None

    def _tool_result(self, call: object, output: str, failed: bool) -> str | None:
        code, _, rest = output.removeprefix("Exit code ").partition("\n")
        if call == self._command and (code.isdigit() or not failed):
            self.ran(rest, failed)
            return exited(code, rest) if failed else None
        if failed and "No such tool available" in output:
            named = output.rpartition("available: ")[2]
            return self.deny(named.partition(".")[0].partition("<")[0])
        return None

    def _result(self, result: dict[str, Any]) -> str | None:
        text = _text_of_result(result)
        if result.get("num_turns") == 0 and not (result.get("is_error") or text):
            return None  # A resumed conversation first closes the turn of a background command, and then works.
        self.finished = True
        self.failure = None
        self.out_of_budget = result.get("subtype") == "error_max_budget_usd"
        shown = None
        if result.get("is_error") or str(result.get("terminal_reason")).startswith("aborted"):
            shown = self._failed(text, result)
        else:
            self._is_structured = result.get("structured_output") is not None
            self.say(as_json(result["structured_output"]) if self._is_structured else text)
        for denial in result.get("permission_denials") or ():
            self.deny(action(denial["tool_name"], denial.get("tool_input")))
        self._take_usage(result)
        return shown

    def _failed(self, text: str, result: dict[str, Any]) -> str:
        if self.hopeless and self.last_error:  # We interrupted it, and the result speaks only of that.
            self.failure = self.last_error
            return f"error: {self.failure.message}"
        shown = self.fail(text or str(result.get("subtype")), result.get("api_error_status"))
        assert self.failure
        for code in (self._error_code, result.get("api_error"), result.get("terminal_reason")):
            self.failure = replace(self.failure, kind=_CODES.get(code, self.failure.kind))
        if self._spent_plan:
            resets_at = self._spent_plan.resets_at or self.failure.resets_at
            self.failure = Failure("quota", self.failure.message, resets_at)
        return shown

    def _take_usage(self, result: dict[str, Any]) -> None:
        """`usage` leaves out subagents, and the turn that met the budget. `modelUsage` has the whole conversation."""
        by_model = [_model_tokens(model) for model in (result.get("modelUsage") or {}).values()]
        self._tokens_are_totals = bool(by_model)
        tokens = total(by_model) if by_model else _tokens(result.get("usage"))
        self.usage = counted(tokens.input_tokens, tokens.output_tokens, result.get("total_cost_usd"))

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        if self.usage == Usage():  # The call was killed. claude's totals will hold it only if it saved its cost.
            has_saved = self.so_far.cost_usd is not None
            return self.so_far, total([earlier, self.so_far]) if has_saved else earlier
        if self._tokens_are_totals:
            return since(self.usage, earlier)
        if self.usage.cost_usd == 0 and not self.usage.tokens:  # The call failed before it loaded its totals.
            return self.usage, earlier
        return since(self.usage, Usage(cost_usd=earlier.cost_usd))

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        """A model that answers in text is reminded of the schema, and its reply to that may hold no answer."""
        if request.answer_schema and not self._is_structured and "{" not in self.message:
            self.message = self._last_object or self.message
        return super().report(request, exit_code, stdout, stderr, earlier)


class ClaudeSessionFile(SessionFile):
    """The cost is written only when claude ends in good order."""

    pattern = "projects/*/{id}.jsonl"
    markers = (b'"usage"', b'"cost-state"')

    def entry(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"type": "assistant", "message": {"id": str(answer), "usage": dict(usage)}}:
                self.answers[answer] = _tokens(usage)
                self.lacks_cost |= self.answers[answer].tokens > 0
            case {"type": "cost-state", "totalCostUSD": cost}:
                self.answers["cost"] = counted(cost_usd=cost)
                self.lacks_cost = False


def _tokens(usage: dict[str, Any] | None) -> Usage:
    if not usage:
        return Usage()
    return counted(sum(usage.get(key) or 0 for key in _INPUT_TOKENS), usage.get("output_tokens"))


def _model_tokens(model: dict[str, Any]) -> Usage:
    return counted(sum(model.get(key) or 0 for key in _MODEL_INPUT_TOKENS), model.get("outputTokens"))


def _text_of_result(result: dict[str, Any]) -> str:
    errors = result.get("errors") or ()
    return str(result.get("result") or "; ".join(map(str, errors)))
