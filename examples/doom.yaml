# Chocolate Doom's server and two players with no screen, who find it by LAN broadcast.
# Debian: apt-get install chocolate-doom freedoom
hosts: [server, alice, bob]
networks:
  wan: { rtt: 80ms }
# Finding the server and loading the level take about 4 s.
warmup: 6s
workloads:
  - protocol: command
    name: doom
    roles:
      server:
        hosts: server
        command: /usr/games/chocolate-server -privateserver
        ready: { udp: 2342 }
      players:
        after: server
        command: /usr/games/chocolate-doom -iwad freedoom1.wad -autojoin -nodes 2 -warp 1 1 -nogui -nodraw -nosound
        env: { SDL_VIDEODRIVER: dummy, SDL_AUDIODRIVER: dummy, HOME: $PADDLEBENCH_SCRATCH }
        ready: started
