WITH made AS (INSERT INTO orders (customer, note, quantity) VALUES (${key}, ${id}, 1) RETURNING id, customer)
INSERT INTO outbox (kind, customer, payload) SELECT 'OrderPlaced', customer, '{"orderId":' || id || '}' FROM made
