CREATE TABLE orders (
    id       uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    customer text NOT NULL,
    note     text NOT NULL,
    quantity integer NOT NULL
);
CREATE INDEX ON orders (customer);

-- The column names are those that Debezium's outbox router expects.
CREATE TABLE outbox (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    aggregatetype text NOT NULL,
    aggregateid   text NOT NULL,
    payload       text NOT NULL
);
