# One game in three languages, each with the reporting kit. Run `make` first.
hosts: [hub]
networks:
  wan: { delay: 20ms, jitter: 2ms, loss: 1% }
workloads:
  - protocol: command
    name: c
    roles:
      server: { hosts: hub, command: ./game server, ready: { udp: 7777 } }
      bots: { count: 3, after: server, command: ./game player hub $PADDLEBENCH_INDEX }
  - protocol: command
    name: python
    roles:
      server: { hosts: hub, command: python3 game.py server, ready: { udp: 7777 } }
      bots: { count: 3, after: server, command: python3 game.py player hub $PADDLEBENCH_INDEX }
  - protocol: command
    name: csharp
    roles:
      server: { hosts: hub, command: mono Game.exe server, ready: { udp: 7777 } }
      bots: { count: 3, after: server, command: mono Game.exe player hub $PADDLEBENCH_INDEX }
warmup: 0.5s
duration: 3s
