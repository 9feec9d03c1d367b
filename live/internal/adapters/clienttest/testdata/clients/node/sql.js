// Executes the script on standard input through node-postgres. Arguments: address, database.
import { readFileSync } from "node:fs";
import process from "node:process";
import pg from "pg";

/**
 * @param {string} url
 * @param {string[]} lines
 * @returns {Promise<void>}
 */
async function executeScript(url, lines) {
  const client = new pg.Client(url);
  await client.connect();
  for (const line of lines) {
    const [command, ...sqlTokens] = line.split(" ");
    const text = sqlTokens.join(" ").replace("?", "$$1");
    await (text ? client.query(text, [Number(command)]) : client.query(line));
  }
  await client.end();
}

const [address, database] = process.argv.slice(2);
for (const session of readFileSync(0, "utf8").split("connect\n").slice(1)) {
  await executeScript(`postgres://${process.env.DB_USER}:${process.env.DB_PASSWORD}@${address}/${database}`, session.trim().split("\n"));
}
