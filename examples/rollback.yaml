# The paddle game on ggrs, on the networks of `baselines`. First `cargo build --release --workspace`.
# For other machines, list the program under `files` and run `./paddlebench-ggrs`.
hosts: 5
networks:
  lan: { delay: 0.2ms }
  wan: { delay: 40ms, jitter: 4ms, loss: 1% }
workloads:
  - { protocol: command, name: rollback, command: ../target/release/paddlebench-ggrs, reliable: true }
  - { protocol: command, name: rollback-delay-2, command: ../target/release/paddlebench-ggrs 2, reliable: true }
warmup: 0.5s
duration: 3s
repeats: 3
