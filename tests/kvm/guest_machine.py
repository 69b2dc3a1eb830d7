"""Drives tests/kvm/guest, which needs KVM and so runs only in the test VM."""
import struct

HALT, HYPERCALL, TOUCH = range(3)
REGISTERS = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r10"]
# Where each ABI takes the number and the arguments.
CONVENTIONS = {"kvm": ["rax", "rbx", "rcx", "rdx", "rsi"], "hyperv": ["rcx", "rdx", "r8"],
               "xen": ["rax", "rdi", "rsi", "rdx", "r10"]}
FRESH_MEMORY = 64 << 20


def action(kind, **registers):
    return struct.pack("9Q", kind, *(registers.get(name, 0) for name in REGISTERS))


def touch(address, pages):
    return action(TOUCH, rax=address, rbx=pages)


class Guest:
    def __init__(self, start_workload, path, abi="kvm", **options):
        self.path, self.abi = path, abi
        self.workload = start_workload("kvm_guest", abi, path, **options)
        self.pid = self.workload.pid
        self.tids = [int(tid) for tid in self.workload.line.split()]

    def hypercall(self, *values):
        return action(HYPERCALL, **dict(zip(CONVENTIONS[self.abi], values)))

    def run(self, first, second=b""):
        """Runs these actions on vCPUs 0 and 1, side by side."""
        self.path.write_bytes(first + action(HALT) + second + action(HALT))
        self.workload.step()

    def run_program(self, program):
        for phase in program.phases:
            self.run(*(b"".join(self.hypercall(*values) for values in hypercalls) for hypercalls in phase))
