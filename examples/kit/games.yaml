# One game in three languages, each with the reporting kit. Run `make` first.
hosts: [hub]
networks:
  wan: { delay: 20ms, jitter: 2ms, loss: 1% }
workloads:
  - protocol: command
    name: game
    params: { game: [./game, python3 game.py, mono Game.exe] }
    roles:
      server: { hosts: hub, command: "${game} server", ready: { udp: 7777 } }
      bots: { count: 3, after: server, command: "${game} player hub $PADDLEBENCH_INDEX" }
warmup: 0.5s
duration: 3s
