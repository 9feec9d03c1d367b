CREATE TABLE orders (
    id       bigint AUTO_INCREMENT PRIMARY KEY,
    customer varchar(64) NOT NULL,
    note     varchar(255) NOT NULL
);

CREATE TABLE markers (
    id char(36) PRIMARY KEY
);
