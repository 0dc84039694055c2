"""Reads back from moto what deploy/aws has made."""
import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import boto3
import yaml

REGIONS = ["us-east-1", "eu-central-1", "ap-northeast-1"]
clients = {region: boto3.client("ec2", region_name=region) for region in REGIONS}


def images():
    """Prints the images that moto should offer: Ubuntu's, for both architectures."""
    print(json.dumps([{
        "ami_id": f"ami-0000000{number}", "owner_id": "099720109477", "architecture": architecture,
        "name": f"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{name}-server-20260101",
        "description": "", "public": True, "state": "available", "image_type": "machine",
        "virtualization_type": "hvm", "hypervisor": "xen", "platform": None,
        "root_device_type": "ebs", "root_device_name": "/dev/sda1", "image_location": "",
    } for number, (architecture, name) in enumerate([("x86_64", "amd64"), ("arm64", "arm64")])]))


class NewAccount(BaseHTTPRequestHandler):
    """Service Quotas, of which moto lacks those of EC2."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert (asked["ServiceCode"], asked["QuotaCode"]) == ("ec2", "L-1216C47A")
        quota = {**asked, "Value": 5, "QuotaArn": "arn:aws:servicequotas:::ec2/L-1216C47A"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"Quota": quota}).encode())

    def log_message(self, *_):
        pass


def quotas():
    HTTPServer(("127.0.0.1", 5001), NewAccount).serve_forever()


def running():
    for region, client in clients.items():
        for reservation in client.describe_instances()["Reservations"]:
            for vm in reservation["Instances"]:
                if vm["State"]["Name"] == "running":
                    yield region, vm


def count(label):
    vpcs = [vpc for client in clients.values() for vpc in client.describe_vpcs()["Vpcs"]]
    print(f"{label}: {len(list(running()))} VMs, {sum(not vpc['IsDefault'] for vpc in vpcs)} VPCs")


def check():
    """Checks each VM and its firewall, and writes its keys and addresses to vms/NAME."""
    vms = {tag["Value"].removeprefix("paddlebench-"): (region, vm)
           for region, vm in running() for tag in vm["Tags"] if tag["Key"] == "Name"}
    lan = ["h1", "h2-lan"]
    assert [vms[host][0] for host in ("h1", "h2", "h3")] == REGIONS
    assert len({vms[name][1]["SubnetId"] for name in lan}) == 1

    for name, (region, vm) in vms.items():
        def attribute(key):
            reply = clients[region].describe_instance_attribute(
                InstanceId=vm["InstanceId"], Attribute=key)
            return reply[key[0].upper() + key[1:]]["Value"]

        assert vm["ImageId"] == "ami-00000000"
        assert attribute("instanceInitiatedShutdownBehavior") == "terminate"

        peers = [vms[host][1]["PublicIpAddress"] for host in ("h1", "h2", "h3")]
        peers += [vms[other][1]["PrivateIpAddress"] for other in lan if name in lan]
        expected = {(kind, 24700, 24707, f"{peer}/32") for peer in peers for kind in ("udp", "tcp")}
        [interface] = vm["NetworkInterfaces"]
        [group] = clients[region].describe_security_groups(
            GroupIds=[group["GroupId"] for group in interface["Groups"]])["SecurityGroups"]
        opened = {(rule["IpProtocol"], rule["FromPort"], rule["ToPort"], source["CidrIp"])
                  for rule in group["IpPermissions"] for source in rule["IpRanges"]}
        assert opened == expected | {("tcp", 22, 22, "203.0.113.7/32")}, opened

        user_data = base64.b64decode(attribute("userData")).decode()
        assert user_data.startswith("#cloud-config\n")
        config = yaml.safe_load(user_data)
        lifetime, script = config["write_files"]
        assert lifetime["content"] == "120" and "shutdown" in script["content"]

        folder = Path("vms", name)
        folder.mkdir(parents=True)
        (folder / "host_key").touch(0o600)
        (folder / "host_key").write_text(config["ssh_keys"]["ed25519_private"])
        (folder / "host_key.pub").write_text(config["ssh_keys"]["ed25519_public"])
        (folder / "login.pub").write_text("\n".join(config["ssh_authorized_keys"]))
        addresses = [vm["PublicIpAddress"]] + [vm["PrivateIpAddress"]] * (name in lan)
        (folder / "addresses").write_text(" ".join(addresses) + "\n")


{"images": images, "quotas": quotas, "count": count, "check": check}[sys.argv[1]](*sys.argv[2:])
