"""Execute the script on standard input through PyMySQL. Arguments: address, database."""

import os
import sys

import pymysql


def main(address: str, database: str) -> None:
    host, _, port = address.partition(":")
    for session in sys.stdin.read().split("connect\n")[1:]:
        with pymysql.connect(
            host=host,
            port=int(port),
            user=os.environ["DB_USER"],
            password=os.environ["DB_PASSWORD"],
            database=database,
            autocommit=True,
        ) as connection:
            for line in session.splitlines():
                command, _, text = line.partition(" ")
                if text:
                    connection.cursor().execute(text.replace("?", "%s"), [int(command)])
                else:
                    connection.cursor().execute(command)


main(*sys.argv[1:])
