#!/usr/bin/env bash
# Runs the three cloud recipes in a copy of the checkout, inside the namespaces of sandbox.sh.
rig=$ROOT/target/rig
mkdir -p checkout/deploy/aws
cp -r "$ROOT"/{Justfile,scripts} checkout
cp "$ROOT"/deploy/aws/*.{tf,sh} checkout/deploy/aws
for provider in "$rig"/tofu/plugins/*/hashicorp/*/*/*; do
    link=plugins/registry.opentofu.org/hashicorp/${provider#*/hashicorp/}
    mkdir -p "$(dirname "$link")"
    ln -s "$provider" "$link"
done
export PATH=$rig/tofu/bin:$rig/moto/bin:$PATH HOME=$PWD PADDLEBENCH_BINARY=$PB
export TF_CLI_ARGS_init=-plugin-dir=$PWD/plugins TF_CLI_ARGS=-no-color
export AWS_ENDPOINT_URL=http://127.0.0.1:5000 AWS_EC2_METADATA_DISABLED=true
export AWS_ENDPOINT_URL_SERVICE_QUOTAS=http://127.0.0.1:5001
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY AWS_PROFILE TF_CLI_CONFIG_FILE
recipe() { just --justfile checkout/Justfile "$@"; }

python aws.py images >images.json
MOTO_AMIS_PATH=$PWD/images.json moto_server --host 127.0.0.1 --port 5000 >moto.log 2>&1 &
python aws.py quotas &
within 60 grep 'Running on' moto.log

recipe cloud-bench || true
echo no | recipe cloud-up -var operator_cidr=0.0.0.0/0 || true
export TF_VAR_operator_cidr=203.0.113.7/32
echo no | recipe cloud-up -var vcpu_quota=32 || true
echo yes | recipe cloud-up -var instance_type=c6i.xlarge || true
# No agent for Arm can be built without a container engine.
mkdir no-docker
for engine in docker podman; do ln -s /bin/false no-docker/$engine; done
XDG_CACHE_HOME=$PWD PATH=$PWD/no-docker:$PATH recipe cloud-up -var instance_type=c7g.large -auto-approve || true
python aws.py count declined
echo yes | recipe cloud-up -parallelism=40 >up.log
python aws.py count up
python aws.py check

# moto boots nothing, so an sshd stands in for each VM, with the addresses and keys that it was given.
echo 'ubuntu:x:4243:4242::/run/home/guest:/bin/bash' >>/etc/passwd
echo 'ubuntu:*:20000:0:99999:7:::' >>/etc/shadow
number=0
for vm in "$PWD"/vms/*; do
    read -r public private <"$vm/addresses"
    PUBLIC=$public PRIVATE=$private machine $((++number)) "mount --bind $vm/host_key host_key
        mount --bind $vm/login.pub key.pub; mount --bind $vm/host_key.pub host_key.pub"
done
recipe cloud-bench --only protocol=probe --repeats 1 --duration 0.5s --out "$PWD/out" || [ $? = 4 ]
"$PB" doctor --backend ssh --inventory checkout/deploy/aws/lab/inventory.yaml | grep -c '^✓ ssh' | grep -x 5

echo 'ubuntu ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ubuntu
sed -i 's/"h1":/"db":/; s/"h2":/"app":/; /^"networks"/,$d' checkout/deploy/aws/lab/inventory.yaml
"$PB" run redis.yaml --inventory checkout/deploy/aws/lab/inventory.yaml --repeats 1 --no-budgets --out redis
sed -i 's/"db":/"h1":/; s/"app":/"h2":/' checkout/deploy/aws/lab/inventory.yaml

# Another VM's key is not accepted.
known_hosts=checkout/deploy/aws/lab/known_hosts
sed -i "1s|ssh-ed25519 .*|$(tail -n 1 $known_hosts | cut -d' ' -f2-)|" $known_hosts
recipe cloud-bench || true

echo yes | recipe cloud-down -parallelism=40 >down.log
python aws.py count down
[ ! -e checkout/deploy/aws/lab/id_ed25519 ]
