apiVersion: v2
name: shop
description: A small shop. An order goes through the front end, the API and a queue to a worker, which writes it to the database.
version: 0.1.0
