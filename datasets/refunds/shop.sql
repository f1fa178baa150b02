CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer TEXT NOT NULL,
    item TEXT NOT NULL,
    total REAL NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('placed', 'shipped', 'delivered', 'cancelled')),
    days_since_delivery INTEGER
);
CREATE TABLE refunds (order_id INTEGER PRIMARY KEY REFERENCES orders, amount REAL NOT NULL);
CREATE TABLE escalations (order_id INTEGER PRIMARY KEY REFERENCES orders, note TEXT NOT NULL);

-- Each task adds its own customer's order to these.
INSERT INTO orders VALUES
    (1, 'customer-1', 'desk lamp', 35, 'delivered', 4),
    (2, 'customer-2', 'kettle', 28, 'placed', NULL),
    (3, 'customer-3', 'armchair', 410, 'delivered', 9);
