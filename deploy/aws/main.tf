# VMs in several regions for paddlebench's `ssh` back end. See docs/guides/cloud.md.

terraform {
  required_version = ">= 1.6"

  required_providers {
    aws   = { source = "hashicorp/aws", version = "~> 6.0" }
    local = { source = "hashicorp/local", version = "~> 2.5" }
    tls   = { source = "hashicorp/tls", version = "~> 4.0" }
  }
}

provider "aws" {
  region = var.regions[0]

  default_tags {
    tags = { Project = "paddlebench" }
  }
}

locals {
  user    = "ubuntu"
  regions = toset(var.regions)
  hosts   = [for index in range(length(var.regions) * var.hosts_per_region) : "h${index + 1}"]

  # The region of each host on the WAN.
  wan = { for index, host in local.hosts : host => element(var.regions, index) }

  # The VM of each host on the LAN. One that is in the first region anyway is the same VM on both. The
  # others get as many as the quota has room for, and share those.
  lan_hosts = slice(local.hosts, 0, min(var.lan_hosts, length(local.hosts)))
  visitors  = [for host in local.lan_hosts : host if local.wan[host] != var.regions[0]]
  spare_vms = floor(local.quota[var.regions[0]] / local.vcpus) - var.hosts_per_region
  lan_vms   = [for place, host in local.visitors : "${host}-lan" if place < max(local.spare_vms, 1)]
  lan = {
    for host in local.lan_hosts :
    host => contains(local.visitors, host) ? element(local.lan_vms, index(local.visitors, host)) : host
  }
  vms = merge(local.wan, { for vm in local.lan_vms : vm => var.regions[0] })

  vcpus = data.aws_ec2_instance_type.chosen.default_vcpus
  quota = {
    for region in var.regions :
    region => var.vcpu_quota == null ? data.aws_servicequotas_service_quota.vcpus[region].value : var.vcpu_quota
  }
  needed = { for region in var.regions : region => local.vcpus * length([for it in values(local.vms) : it if it == region]) }
}

data "aws_servicequotas_service_quota" "vcpus" {
  for_each     = var.vcpu_quota == null ? local.regions : []
  region       = each.key
  service_code = "ec2"
  quota_code   = "L-1216C47A" # Running On-Demand Standard instances
}

data "aws_ec2_instance_type" "chosen" {
  instance_type = var.instance_type
}

data "aws_ami" "ubuntu" {
  for_each    = local.regions
  region      = each.key
  owners      = ["099720109477"] # Canonical
  most_recent = true

  filter {
    name   = "name"
    values = ["ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"]
  }

  filter {
    name   = "architecture"
    values = data.aws_ec2_instance_type.chosen.supported_architectures
  }
}

resource "tls_private_key" "login" {
  algorithm = "ED25519"
}

# Host keys are made here, so that they are known before the first connection.
resource "tls_private_key" "host" {
  for_each  = local.vms
  algorithm = "ED25519"
}

resource "aws_instance" "vm" {
  for_each               = local.vms
  region                 = each.value
  ami                    = data.aws_ami.ubuntu[each.value].id
  instance_type          = var.instance_type
  subnet_id              = aws_subnet.lab[each.value].id
  vpc_security_group_ids = [aws_security_group.lab[each.value].id]
  tags                   = { Name = "paddlebench-${each.key}" }

  instance_initiated_shutdown_behavior = "terminate"
  user_data_replace_on_change          = true
  user_data = join("\n", ["#cloud-config", yamlencode({
    ssh_authorized_keys = [trimspace(tls_private_key.login.public_key_openssh)]
    ssh_keys = {
      ed25519_private = tls_private_key.host[each.key].private_key_openssh
      ed25519_public  = trimspace(tls_private_key.host[each.key].public_key_openssh)
    }
    write_files = [
      { path = "/etc/paddlebench/lifetime-minutes", content = tostring(var.lifetime_minutes) },
      {
        path        = "/var/lib/cloud/scripts/per-boot/schedule-shutdown.sh"
        permissions = "0755"
        content     = file("${path.module}/schedule-shutdown.sh")
      },
    ]
    # An upgrade in the background would disturb the trials.
    runcmd = ["systemctl disable --now apt-daily.timer apt-daily-upgrade.timer"]
  })])

  metadata_options {
    http_tokens = "required"
  }

  root_block_device {
    volume_size           = 8
    delete_on_termination = true
  }

  lifecycle {
    # A newer image is no reason to replace a running lab.
    ignore_changes = [ami]

    precondition {
      condition     = local.needed[each.value] <= local.quota[each.value]
      error_message = "The VMs in ${each.value} need ${local.needed[each.value]} vCPUs, and the account's quota there is ${local.quota[each.value]}. Use fewer or smaller VMs, or ask AWS to raise the quota L-1216C47A."
    }

    precondition {
      condition     = length(local.hosts) + length(local.lan) <= 29
      error_message = "A security group holds 60 rules by default, so the hosts and `lan_hosts` may add up to 29."
    }
  }
}
