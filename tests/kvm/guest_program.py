"""A tracing guest's hypercalls in either numbering, together with the calls that they must pair into."""
import collections
import contextlib

KERNEL = {"__x64_sys_read": 0xffffffff81300000, "vfs_read": 0xffffffff81300400, "schedule": 0xffffffff81300800,
          "do_idle": 0xffffffff81300c00}
PROGRAM = {"main": 0x401000, "fib": 0x401200, "worker": 0x401400}
FIELDS = ["function", "space", "vcpu", "guest_pid", "guest_tid", "guest_comm", "depth", "guest_ns"]

Task = collections.namedtuple("Task", "tid pid comm")
IDLE = Task(0, 0, "swapper")


def symbol_options(folder):
    (folder / "kallsyms").write_text("".join(f"{address:x} T {name}\n" for name, address in KERNEL.items())
                                     + "ffffffff81301000 T _etext\n")
    (folder / "nm").write_text("                 U printf\n"
                               + "".join(f"{address:016x} T {name}\n" for name, address in PROGRAM.items()))
    return ["--kernel-symbols", folder / "kallsyms", "--program-symbols", folder / "nm"]


class Program:
    """`phases` is a list of [vCPU 0's hypercalls, vCPU 1's]; within a phase the two run side by side."""

    def __init__(self, protocol):
        self.classic = protocol == "classic"
        self.phases = [[[], []]]
        self.calls = []
        self.running = [IDLE, IDLE]
        self.stacks = collections.defaultdict(list)

    def send(self, vcpu, nr, *arguments):
        self.phases[-1][vcpu].append((nr, *arguments, *[0] * (4 - len(arguments))))

    def synchronize(self):
        self.phases.append([[], []])

    def switch(self, vcpu, task):
        previous, self.running[vcpu] = self.running[vcpu], task
        name = task.comm.encode().ljust(16, b"\0")
        if self.classic:
            self.send(vcpu, 1001, previous.tid, previous.pid, task.tid, task.pid)
        else:
            self.send(vcpu, 1000, previous.tid, task.tid, int.from_bytes(name[8:], "little"),
                      int.from_bytes(name[:8], "little"))

    def _stack(self, vcpu, function):
        task = self.running[vcpu]
        return self.stacks[vcpu if task is IDLE else task, function in KERNEL]

    def enter(self, vcpu, function):
        task, stack, address = self.running[vcpu], self._stack(vcpu, function), {**KERNEL, **PROGRAM}[function]
        self.calls.append({
            "function": function, "space": "kernel" if function in KERNEL else "user", "vcpu": vcpu,
            "guest_pid": task.pid if self.classic else None, "guest_tid": task.tid,
            "guest_comm": None if self.classic else task.comm, "depth": len(stack), "guest_ns": 1000 + len(self.calls)})
        if self.classic:
            self.send(vcpu, 1000 if function in KERNEL else 2000, address, 0, vcpu, len(stack))
        else:
            self.send(vcpu, 100, address, len(stack))
        stack.append(self.calls[-1])

    def leave(self, vcpu, function):
        call, address = self._stack(vcpu, function).pop(), {**KERNEL, **PROGRAM}[function]
        assert call["function"] == function
        if self.classic:
            self.send(vcpu, 1000 if function in KERNEL else 2000, address, 1, call["guest_ns"], call["depth"])
        else:
            self.send(vcpu, 101, address, call["guest_ns"], call["depth"])

    @contextlib.contextmanager
    def call(self, vcpu, function):
        self.enter(vcpu, function)
        yield
        self.leave(vcpu, function)

    def fib(self, vcpu, n):
        with self.call(vcpu, "fib"):
            for smaller in [n - 1, n - 2] if n > 1 else []:
                self.fib(vcpu, smaller)

    def hypercalls(self, vcpu):
        return [hypercall for phase in self.phases for hypercall in phase[vcpu]]


def scenario(protocol):
    """Recursion on both vCPUs, an idle task on each, and a task that sleeps on one vCPU and wakes on the other."""
    program = Program(protocol)
    reader, helper = Task(300, 300, "long-task-name1"), Task(301, 300, "helper")
    for vcpu, task, function in [(0, reader, "main"), (1, helper, "worker")]:
        with program.call(vcpu, "do_idle"):
            program.send(vcpu, 1, 11, 22, 33, 2**64 - 1)
        program.enter(vcpu, "schedule")
        program.switch(vcpu, task)
        program.enter(vcpu, function)
        program.fib(vcpu, 5 + vcpu)
    for function in ["__x64_sys_read", "vfs_read", "schedule"]:
        program.enter(0, function)
    program.switch(0, IDLE)
    program.leave(0, "schedule")
    program.leave(1, "worker")
    program.synchronize()
    program.switch(1, reader)
    for function in ["schedule", "vfs_read", "__x64_sys_read"]:
        program.leave(1, function)
    program.fib(1, 2)
    program.leave(1, "main")
    program.switch(1, IDLE)
    program.leave(1, "schedule")
    return program


def described(calls):
    return collections.Counter(tuple(call[field] for field in FIELDS) for call in calls)
