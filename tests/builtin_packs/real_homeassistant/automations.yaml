- id: guests
  alias: Let guests in
  triggers: [{trigger: state, entity_id: input_boolean.guests, to: "on"}]
  actions: [{action: lock.unlock, target: {entity_id: lock.front_door}}]
