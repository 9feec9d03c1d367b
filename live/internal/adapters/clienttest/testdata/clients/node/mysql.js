// Executes the script on standard input through mysql2. Arguments: address, database.
import { readFileSync } from "node:fs";
import process from "node:process";
import { createConnection } from "mysql2/promise";

const [address, database] = process.argv.slice(2);
for (const session of readFileSync(0, "utf8").split("connect\n").slice(1)) {
  const connection = await createConnection(`mysql://${process.env.DB_USER}:${process.env.DB_PASSWORD}@${address}/${database}`);
  for (const line of session.trim().split("\n")) {
    const [command, ...sqlTokens] = line.split(" ");
    await (sqlTokens.length > 0 ? connection.execute(sqlTokens.join(" "), [Number(command)]) : connection.query(line));
  }
  await connection.end();
}
