CREATE TABLE orders (id bigserial PRIMARY KEY, customer text NOT NULL, note text NOT NULL, quantity integer NOT NULL);
CREATE TABLE outbox (id bigserial PRIMARY KEY, kind text NOT NULL, customer text NOT NULL, payload text NOT NULL);
CREATE TABLE cursor AS SELECT 0::bigint AS id;
-- A role outlives its database, so this fails at the next start unless commitgap has removed it.
CREATE ROLE reader;
GRANT SELECT ON orders TO reader;
CREATE PUBLICATION outbox FOR TABLE outbox WITH (publish = 'insert');
