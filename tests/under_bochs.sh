#!/bin/sh
# Runs the C++ tests on an emulated processor with AVX-512 and its bf16 dot product.
#
#   tests/under_bochs.sh build/test/tests/cpp/tilework_tests [GoogleTest flags]
#
# Needs Bochs 2.8 or later. On Debian 13:
#   apt-get install bochs bochs-term bochsbios vgabios busybox-static cpio isolinux \
#     syslinux-common xorriso linux-image-cloud-amd64
set -eu
tests=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/root" "$work/disc"
cp "$tests" "$work/root/tests"
cp /bin/busybox "$work/root/busybox"
ldd "$tests" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$work/root"
cat > "$work/root/init" <<END
#!/busybox sh
export TILEWORK_TEST_CASES=${TILEWORK_TEST_CASES:-40} OMP_WAIT_POLICY=passive
for isa in ${TILEWORK_MAX_ISA:-avx512 avx512_bf16}; do
  TILEWORK_MAX_ISA=\$isa /tests --gtest_brief=1 --gtest_color=no $* || failed=1
done
[ -z "\$failed" ] && echo "every instruction set passed"
/busybox sleep 1
/busybox reboot -f
END
chmod +x "$work/root/init"
(cd "$work/root" && find . | cpio --quiet -o -H newc) > "$work/disc/initrd"
cp "$(find /boot -name 'vmlinuz-*' | sort | tail -1)" "$work/disc/kernel"
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc"
# Features that the tests do not need are hidden from Linux; a triple fault ends the emulation.
echo "default kernel initrd=initrd console=ttyS0,115200 quiet mitigations=off" \
  "clearcpuid=xsaves,xsavec,fsrm nopku reboot=triple" > "$work/disc/isolinux.cfg"
xorriso -as mkisofs -quiet -o "$work/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 \
  -boot-info-table "$work/disc" 2> /dev/null

cat > "$work/bochsrc" <<END
cpu: model=sapphire_rapids, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-legacy
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=$work/disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=$work/console
display_library: term
sound: driver=dummy
log: $work/log
panic: action=fatal
END
TERM=xterm bochs -q -f "$work/bochsrc" < /dev/null > "$work/screen" 2>&1 &
# Bochs draws on a terminal of its own, and stalls unless something reads it.
sleep 5
cat "$(grep -o '/dev/pts/[0-9]*' "$work/screen")" > /dev/null 2>&1 || true
wait
cat "$work/console" || cat "$work/screen"
grep -q "every instruction set passed" "$work/console"
