"""Brings a Mininet of so many hosts up and down. Start it in a network namespace of its own."""
import importlib
import sys

net, nodelib, topo = (importlib.import_module(f"mininet.{it}") for it in ("net", "nodelib", "topo"))

# Its own set-up would raise sysctls that belong to the whole machine.
net.Mininet.inited = True
network = net.Mininet(
    topo=topo.SingleSwitchTopo(int(sys.argv[1])), switch=nodelib.LinuxBridge, controller=None
)
network.start()
network.stop()
