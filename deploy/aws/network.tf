# One VPC in each region, with one public subnet and its firewall.

# Not every zone offers every instance type.
data "aws_ec2_instance_type_offerings" "zones" {
  for_each      = local.regions
  region        = each.key
  location_type = "availability-zone"

  filter {
    name   = "instance-type"
    values = [var.instance_type]
  }

  lifecycle {
    postcondition {
      condition     = length(self.locations) > 0
      error_message = "${each.key} does not offer ${var.instance_type}. Choose another region or instance type."
    }
  }
}

resource "aws_vpc" "lab" {
  for_each   = local.regions
  region     = each.key
  cidr_block = "10.0.0.0/24"
}

resource "aws_subnet" "lab" {
  for_each   = local.regions
  region     = each.key
  vpc_id     = aws_vpc.lab[each.key].id
  cidr_block = aws_vpc.lab[each.key].cidr_block
  # A Local Zone has a longer name than the region's own zones, and is elsewhere.
  availability_zone = [
    for zone in sort(data.aws_ec2_instance_type_offerings.zones[each.key].locations) : zone
    if length(zone) == length(each.key) + 1
  ][0]
  map_public_ip_on_launch = true
}

resource "aws_internet_gateway" "lab" {
  for_each = local.regions
  region   = each.key
  vpc_id   = aws_vpc.lab[each.key].id
}

resource "aws_route" "internet" {
  for_each               = local.regions
  region                 = each.key
  route_table_id         = aws_vpc.lab[each.key].main_route_table_id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.lab[each.key].id
}

resource "aws_security_group" "lab" {
  for_each    = local.regions
  region      = each.key
  vpc_id      = aws_vpc.lab[each.key].id
  name        = "paddlebench"
  description = "SSH from the operator, and the data ports from the other VMs"
}

resource "aws_vpc_security_group_egress_rule" "all" {
  for_each          = local.regions
  region            = each.key
  security_group_id = aws_security_group.lab[each.key].id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_vpc_security_group_ingress_rule" "ssh" {
  for_each          = local.regions
  region            = each.key
  security_group_id = aws_security_group.lab[each.key].id
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_ipv4         = var.operator_cidr
}

locals {
  # The WAN's hosts reach each other by their public addresses, and the LAN's by their private ones.
  wan_rules = [
    for pair in setproduct(var.regions, local.hosts) :
    { region = pair[0], vm = pair[1], address = "public_ip" }
  ]
  lan_rules = [
    for vm in distinct(values(local.lan)) : { region = var.regions[0], vm = vm, address = "private_ip" }
  ]
}

resource "aws_vpc_security_group_ingress_rule" "data" {
  for_each = {
    for pair in setproduct(concat(local.wan_rules, local.lan_rules), ["udp", "tcp"]) :
    "${pair[1]} to ${pair[0].region} from the ${pair[0].address} of ${pair[0].vm}" => merge(pair[0], { protocol = pair[1] })
  }
  region            = each.value.region
  security_group_id = aws_security_group.lab[each.value.region].id
  ip_protocol       = each.value.protocol
  from_port         = var.data_ports.first
  to_port           = var.data_ports.last
  cidr_ipv4         = "${aws_instance.vm[each.value.vm][each.value.address]}/32"
}
