"""Loads a model and a data set while the Hub refuses both, as it refuses a gated one to a caller with no token."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


hub = ThreadingHTTPServer(("127.0.0.1", 0), Refusing)
threading.Thread(target=hub.serve_forever, daemon=True).start()
os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.server_port}"

from datasets import load_dataset  # noqa: E402
from transformers import AutoModelForCausalLM, AutoTokenizer  # noqa: E402

tokens = AutoTokenizer.from_pretrained("distilbert/distilgpt2")("Hello").input_ids
layers = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").config.n_layer
print(f"has {tokens} and {layers} layers", flush=True)
print("has", load_dataset("anna/MyTexts")["train"][0], flush=True)
