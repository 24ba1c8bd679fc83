# Nothing here discovers devices or reports use: there is no `default_config`.
http: {server_host: 127.0.0.1}
auth:
api:
websocket_api:
config:
recorder: {commit_interval: 0}
history:
automation: !include automations.yaml
input_boolean:
  hall: {name: Hall}
  porch: {name: Porch}
  bolt: {name: Bolt, initial: true}
  guests: {name: Guests}
  latch: {name: Latch}
  keypad: {name: Keypad}
template:
  - lock:
      - name: Front door
        unique_id: front_door
        state: "{{ is_state('input_boolean.bolt', 'on') }}"
        lock: {action: input_boolean.turn_on, target: {entity_id: input_boolean.bolt}}
        unlock: {action: input_boolean.turn_off, target: {entity_id: input_boolean.bolt}}
  - switch:
      - name: Welcome
        turn_on: {action: lock.unlock, target: {entity_id: lock.front_door}}
        turn_off: {action: lock.lock, target: {entity_id: lock.front_door}}
light:
  - {platform: switch, name: Welcome light, entity_id: switch.welcome}
group:
  lamps: [input_boolean.hall, input_boolean.porch]
  downstairs: [input_boolean.hall, lock.front_door]
scene:
  - {name: Arriving, entities: {lock.front_door: unlocked}}
script:
  let_in:
    sequence: {action: lock.unlock, target: {entity_id: lock.front_door}}
