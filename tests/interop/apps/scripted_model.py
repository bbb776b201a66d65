"""A model on loopback that follows a script. It speaks the streaming API of each app, as far as tool calls need it."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT = "Follow the script."
_LAST_WORDS = "The script has ended."


class AnthropicMessages:
    path = "/messages"

    def tool_names(self, request):
        return [tool["name"] for tool in request.get("tools", [])]

    def results(self, request):
        blocks = [block for message in request["messages"] for block in message["content"] if isinstance(block, dict)]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]

    def call(self, name, arguments):
        block = {"type": "tool_use", "id": new_id(), "name": name, "input": {}}
        return self._events(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    def say(self, text):
        return self._events({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    def _events(self, block, delta, reason):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": new_id(), "type": "message", "role": "assistant", "model": "scripted", "content": []}
        return [
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAiResponses:
    path = "/responses"

    def tool_names(self, request):
        """A tool inside a namespace is written NAMESPACE/NAME."""
        names = []
        for tool in request.get("tools", []):
            names += [f"{tool['name']}/{inner['name']}" for inner in tool.get("tools", [])] or [tool.get("name", "")]
        return names

    def results(self, request):
        return [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]

    def call(self, name, arguments):
        item = {"type": "function_call", "call_id": new_id(), "name": name, "arguments": json.dumps(arguments)}
        if "/" in name:
            item["namespace"], item["name"] = name.split("/")
        return self._events(item)

    def say(self, text):
        return self._events(
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        )

    def _events(self, item):
        response = {"id": new_id()}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class OpenAiChat:
    path = "/chat/completions"

    def tool_names(self, request):
        return [tool["function"]["name"] for tool in request.get("tools", [])]

    def results(self, request):
        return [message["content"] for message in request["messages"] if message["role"] == "tool"]

    def call(self, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": new_id(), "type": "function", "function": function}
        return self._events({"tool_calls": [call]}, "tool_calls")

    def say(self, text):
        return self._events({"content": text}, "stop")

    def _events(self, delta, reason):
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": reason}
        return [{"id": new_id(), "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]}]


class Gemini:
    path = "GenerateContent"

    def tool_names(self, request):
        return [each["name"] for tool in request.get("tools", []) for each in tool.get("functionDeclarations", [])]

    def results(self, request):
        parts = [part for turn in request["contents"] for part in turn["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    def call(self, name, arguments):
        return self._events({"functionCall": {"name": name, "args": arguments}})

    def say(self, text):
        return self._events({"text": text})

    def _events(self, part):
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


APIS = [AnthropicMessages(), OpenAiResponses(), OpenAiChat(), Gemini()]


def new_id():
    return f"id_{uuid.uuid4().hex[:16]}"


class ScriptedModel(ThreadingHTTPServer):
    """`script` is a generator. It yields (tool, arguments), and is sent the result as the app shows it to a model."""

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), ModelRequest)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.failure = None
        self._script = script
        self.is_started = False
        self._one_at_a_time = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, api, request):
        offered = api.tool_names(request)
        if not offered:  # the app wants a title or a summary, not the next step
            return api.say("A title")
        with self._one_at_a_time:
            try:
                tool, arguments = self._script.send(self._last_result(api, request))
            except Exception as ending:
                if not isinstance(ending, StopIteration):
                    self.failure = ending
                if "submit_and_exit" in offered:  # Cline asks again until it gets this
                    return api.call("submit_and_exit", {"summary": _LAST_WORDS * 2, "verified": True})
                return api.say(_LAST_WORDS)
        # A tool that the app no longer offers is called all the same, so that the script sees the app's error.
        return api.call(next((name for name in offered if name.endswith(tool)), tool), arguments)

    def _last_result(self, api, request):
        if not self.is_started:
            self.is_started = True
            return None
        return texts_in(api.results(request)[-1])


def texts_in(value):
    if isinstance(value, dict):
        return "\n".join(texts_in(inner) for key, inner in value.items() if key != "type")
    if isinstance(value, list):
        return "\n".join(map(texts_in, value))
    return str(value)


class ModelRequest(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for api in APIS if self.path.partition("?")[0].endswith(api.path)), None)
        if api is None:  # counting tokens, for one, which every app can do without
            self.send_error(404)
            return
        events = self.server.answer(api, request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            if "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
