# yaml-language-server: $schema=../../schemas/routine.schema.json
schedule: 0 7 * * *
late: 1d
chore: reflect
