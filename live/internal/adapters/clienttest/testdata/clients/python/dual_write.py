"""A service that commits an order and then sends its event, so a crash in between loses the event.

The search benchmark runs it. It reads DATABASE_URL, KAFKA and PORT.
"""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
from confluent_kafka import Producer

producer = Producer({"bootstrap.servers": os.environ["KAFKA"], "message.timeout.ms": 1500, "linger.ms": 0})


class OrderHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
                connection.execute("INSERT INTO orders (customer, note) VALUES (%(customer)s, %(note)s)", order)
            producer.produce("orders", json.dumps(order).encode(), order["customer"].encode())
            producer.flush()
            self.send_response(201)
        except psycopg.Error:
            self.send_response(500)
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), OrderHandler).serve_forever()
