# What paddlebench needs to reach the VMs, in the folder `lab`.

locals {
  folder = "${path.root}/lab"
  login  = { for name, vm in aws_instance.vm : name => "${local.user}@${vm.public_ip}" }
  sharing = (
    length(local.lan_vms) < length(local.visitors)
    ? " On the LAN, ${join(", ", local.visitors)} share ${length(local.lan_vms)} VM, since the quota is ${local.quota[var.regions[0]]} vCPUs."
    : ""
  )
  lan_machines = {
    for host, vm in local.lan : host => { ssh = local.login[vm], address = aws_instance.vm[vm].private_ip }
  }
}

resource "local_sensitive_file" "login_key" {
  filename        = "${local.folder}/id_ed25519"
  file_permission = "0600"
  content         = tls_private_key.login.private_key_openssh
}

resource "local_file" "known_hosts" {
  filename        = "${local.folder}/known_hosts"
  file_permission = "0644"
  content = join("", [
    for name, vm in aws_instance.vm : "${vm.public_ip} ${tls_private_key.host[name].public_key_openssh}"
  ])
}

resource "local_file" "inventory" {
  filename        = "${local.folder}/inventory.yaml"
  file_permission = "0644"
  content = yamlencode({
    identity_file = basename(local_sensitive_file.login_key.filename)
    known_hosts   = basename(local_file.known_hosts.filename)
    hosts         = { for host in local.hosts : host => local.login[host] }
    networks      = { for name in ["lan"] : name => local.lan_machines if var.lan_hosts > 0 }
  })
}

output "inventory" {
  description = "The file to give to `--inventory`"
  value       = abspath(local_file.inventory.filename)
}

output "architecture" {
  description = "That of the VMs' CPUs"
  value       = contains(data.aws_ec2_instance_type.chosen.supported_architectures, "arm64") ? "aarch64" : "x86_64"
}

output "summary" {
  description = "What this lab consists of"
  value       = "${length(local.vms)} VMs of type ${var.instance_type} in ${join(", ", var.regions)}. Each terminates itself after ${var.lifetime_minutes} minutes. SSH is open to ${var.operator_cidr}.${local.sharing}"
}
