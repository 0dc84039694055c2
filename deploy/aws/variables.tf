variable "operator_cidr" {
  description = "The address that may log in with SSH, as in 203.0.113.7/32"
  type        = string

  validation {
    condition     = can(cidrnetmask(var.operator_cidr)) && can(regex("/(2[4-9]|3[0-2])$", var.operator_cidr))
    error_message = "Give your own IPv4 address, as in 203.0.113.7/32, or a network no larger than a /24."
  }
}

variable "regions" {
  description = "Where the hosts are. h1 is in the first, h2 in the second, and so on in turn"
  type        = list(string)
  default     = ["us-east-1", "eu-central-1", "ap-northeast-1"]

  validation {
    condition     = length(var.regions) > 0 && length(distinct(var.regions)) == length(var.regions)
    error_message = "Name at least one region, and each only once."
  }
}

variable "hosts_per_region" {
  description = "How many hosts each region has"
  type        = number
  default     = 1

  validation {
    condition     = var.hosts_per_region >= 1 && floor(var.hosts_per_region) == var.hosts_per_region
    error_message = "Give a whole number, at least 1."
  }
}

variable "lan_hosts" {
  description = "How many hosts, from h1 on, are also in h1's zone, for the network `lan`"
  type        = number
  default     = 3

  validation {
    condition     = var.lan_hosts >= 0 && floor(var.lan_hosts) == var.lan_hosts
    error_message = "Give a whole number, or 0 for no LAN."
  }
}

variable "instance_type" {
  description = "An x86-64 or Graviton type. Avoid the burstable t types, whose CPU is throttled"
  type        = string
  default     = "c7i-flex.large"
}

variable "vcpu_quota" {
  description = "The vCPUs that the account may run in each region. By default AWS is asked"
  type        = number
  default     = null
}

variable "lifetime_minutes" {
  description = "Each VM terminates itself this long after its first boot"
  type        = number
  default     = 120

  validation {
    condition     = var.lifetime_minutes >= 5 && floor(var.lifetime_minutes) == var.lifetime_minutes
    error_message = "Give a whole number of minutes, at least 5."
  }
}

variable "data_ports" {
  description = "The UDP and TCP ports that are open between the VMs. Widen them for your own programs"
  type        = object({ first = number, last = number })
  default     = { first = 24700, last = 24707 }
}
