#!/usr/bin/env bash
# Machine 9 of sandbox.sh: an Arm guest under QEMU, with Debian's kernel, busybox and dropbear.
arm=$ROOT/target/rig/arm
cp -a "$arm/root" guest
mkdir -p guest/{modules,proc,sys,dev,tmp,root/.ssh,etc}
cp key.pub guest/root/.ssh/authorized_keys
cp host_key guest
echo root:x:0:0::/root:/bin/sh >guest/etc/passwd
for module in virtio_{pci,net} sch_{netem,htb,ingress} cls_u32 act_mirred veth; do
    modprobe -d "$arm/kernel" -S "$(ls "$arm/kernel/lib/modules")" --show-depends "$module"
done | awk '/^insmod/ && !seen[$2]++ { print $2 }' | while read -r file; do
    cp "$file" guest/modules
    basename "$file"
done >guest/modules.order

cat >guest/init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
for module in $(cat /modules.order); do insmod /modules/$module; done
ip link set lo up
ip link set eth0 up
ip address add 10.0.9.5/32 dev eth0
ip route add 192.0.2.0/24 dev eth0
/usr/bin/dropbearconvert openssh dropbear /host_key /converted_key
/usr/sbin/dropbear -F -E -r /converted_key
END
chmod +x guest/init
(cd guest && find . | cpio -o -H newc --quiet >../initramfs)

ip tuntap add tap9 mode tap
plug 9 tap9
sysctl -qw net.ipv4.conf.tap9.proxy_arp=1 net.ipv4.neigh.tap9.proxy_delay=0
qemu-system-aarch64 -machine virt -accel tcg -cpu cortex-a72 -m 1024 -display none -monitor none \
    -no-reboot -serial file:guest.log -kernel "$arm/kernel/vmlinuz" -initrd initramfs \
    -append 'console=ttyAMA0 quiet panic=-1 mitigations=off' \
    -netdev tap,id=net,ifname=tap9,script=no,downscript=no \
    -device virtio-net-pci,netdev=net,romfile= -device virtio-rng-pci &
