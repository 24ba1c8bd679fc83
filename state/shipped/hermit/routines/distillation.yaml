# yaml-language-server: $schema=../../schemas/routine.schema.json
schedule: 0 17 * * 0
late: 7d
chore: distil
