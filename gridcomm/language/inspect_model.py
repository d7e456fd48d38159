"""A model in the library Inspect, which supplies providers, retries and a connection limit."""

import asyncio
import functools
import os
import re
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from gridcomm.common import files
from gridcomm.common.extras import needs
from gridcomm.language.models import Conversation, Reply
from gridcomm.teams import ProviderError

with needs("llm"):
    from inspect_ai import model as inspect

# Inspect would retry for ever. These wait 20 s for a broken server, and 6 min for a rate limit.
_RETRIES = {"max_transient_retries": 3, "max_retries": 7}
_NOT_THE_MODEL = {*_RETRIES, "api_key", "timeout", "attempt_timeout"}
_SMALL_MODEL = 2e9
_STARTING = threading.Lock()
_ROLES: dict[str, Any] = {
    "system": inspect.ChatMessageSystem,
    "user": inspect.ChatMessageUser,
    "assistant": inspect.ChatMessageAssistant,
}


class InspectModel:
    """The model is loaded on the first call, so a refused or fully cached run loads nothing."""

    def __init__(self, name: str, connections: int, options: dict[str, Any]) -> None:
        if "/" not in name:
            raise ValueError(f"a model's name reads provider/model, as in Inspect, got {name!r}")
        self.name, self.is_local = name, name.startswith("hf/")
        if self.is_local:  # Inspect's default is temperature 1, at which small models fail
            options = {"do_sample": bool(options.get("temperature")), **options}
            if not options.get("temperature"):
                options.pop("temperature", None)
        given = {k: v for k, v in options.items() if k in inspect.GenerateConfig.model_fields}
        fields = _RETRIES | {"max_connections": connections} | given
        self._config = files.validate(inspect.GenerateConfig, fields, name)
        self._arguments = {key: value for key, value in options.items() if key not in given}
        settings = {k: repr(v) for k, v in options.items() if k not in _NOT_THE_MODEL}
        folder = options.get("model_path", name.removeprefix("hf/")) if self.is_local else None
        self.identity = [name, settings, _addresses(name), folder and _versions(Path(folder))]
        self._model: inspect.Model | None = None
        self._under_way: set[Future[Any]] = set()
        self._is_greedy = self.is_local and not options["do_sample"]
        self._greedy_replies: dict[str, asyncio.Task[inspect.ModelOutput]] = {}

    def reply(self, conversation: Conversation, reply_length: int) -> Reply:
        with _STARTING:
            loop = _loop(os.getpid())
        future = asyncio.run_coroutine_threadsafe(self._output(conversation, reply_length), loop)
        self._under_way.add(future)
        try:
            output = future.result()
        except Exception as error:
            raise ProviderError(self._failure(error)) from None  # a traceback could hold the key
        finally:
            self._under_way.discard(future)
        if output.error or output.stop_reason == "model_length" or output.empty:
            raise ProviderError(self._failure(output.error or output.completion or "no reply"))
        tokens = output.usage.total_tokens if output.usage else 0
        return Reply(output.completion, tokens, output.stop_reason == "max_tokens")

    def interrupt(self) -> None:
        for future in list(self._under_way):
            future.cancel()

    async def _output(self, conversation: Conversation, reply_length: int) -> inspect.ModelOutput:
        """Greedy decoding is deterministic, so equal conversations are computed once."""
        if not self._is_greedy:
            return await self._generate(conversation, reply_length)
        if (key := repr([conversation, reply_length])) not in self._greedy_replies:
            self._greedy_replies[key] = asyncio.create_task(
                self._generate(conversation, reply_length)
            )
        try:
            return await self._greedy_replies[key]
        except BaseException:
            self._greedy_replies.pop(key, None)
            raise

    async def _generate(self, conversation: Conversation, reply_length: int) -> inspect.ModelOutput:
        if self._model is None:
            self._model = self._load()
        config = self._config
        if self.is_local and config.max_tokens is None:  # a batch runs until its longest reply ends
            config = config.merge({"max_tokens": 16 + reply_length // 3})
        messages = [_ROLES[each["role"]](content=each["content"]) for each in conversation]
        return await self._model.generate(messages, config=config)

    def _load(self) -> inspect.Model:
        # A memoised model would ignore a change of the address or the key in the environment.
        model = inspect.get_model(self.name, config=self._config, memoize=False, **self._arguments)
        api: Any = model.api
        on_a_cpu = self.is_local and api.device == "cpu" and "dtype" not in self._arguments
        if on_a_cpu and api.model.num_parameters() < _SMALL_MODEL:
            api.model.float()  # most processors emulate 16 bits, at under half the speed
        return model

    def _failure(self, cause: Any) -> str:
        while isinstance(cause, Exception) and hasattr(cause, "last_attempt"):  # retries ran out
            cause = cause.last_attempt.exception()
        if type(cause) is RuntimeError and cause.__cause__:  # the outer error quotes the request
            cause = cause.__cause__
        words = f"{type(cause).__name__}: {cause}" if isinstance(cause, Exception) else cause
        if key := self._model and self._model.api.api_key:
            words = words.replace(key, "***")
        words = re.sub(r"\[/?bold]", "", words).strip()
        return f"the model {self.name} failed: {words}"


@functools.cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Inspect's clients are tied to one event loop. It has its own thread, so notebooks work."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _addresses(name: str) -> list[str | None]:
    """The server's address, since two servers may give one name to different models."""
    services = [*name.upper().replace("-", "_").split("/")[:2], "INSPECT_EVAL_MODEL"]
    return [os.environ.get(f"{service}_BASE_URL") for service in services]


def _versions(folder: Path) -> list[tuple[str, int]]:
    """The files' modification times, since local weights may be trained further."""
    return sorted((path.name, path.stat().st_mtime_ns) for path in folder.glob("*.*"))
