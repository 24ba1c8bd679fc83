format: 1
version: "0.1.0"
