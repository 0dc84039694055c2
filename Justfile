set positional-arguments

# List the recipes
default:
    @just --list

# Run the benchmark; arguments go to `paddlebench run`
bench *args:
    @cargo run --release --locked --bin paddlebench -- run "$@"

# Install what the tests need, then lint and run them all
test:
    @scripts/test
