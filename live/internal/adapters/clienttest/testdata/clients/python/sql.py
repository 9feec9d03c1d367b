"""Execute the script on standard input through psycopg. Arguments: address, database."""

import os
import sys

import psycopg


def main(address: str, database: str) -> None:
    url = f"postgresql://{os.environ['DB_USER']}:{os.environ['DB_PASSWORD']}@{address}/{database}"
    for session in sys.stdin.read().split("connect\n")[1:]:
        with psycopg.connect(url, autocommit=True) as connection:
            for line in session.splitlines():
                command, _, text = line.partition(" ")
                if command == "begin":
                    connection.autocommit = False
                elif command in ("commit", "rollback"):
                    (connection.commit if command == "commit" else connection.rollback)()
                    connection.autocommit = True
                else:
                    connection.execute(text.replace("?", "%s").encode(), [int(command)])


main(*sys.argv[1:])
