// Writes to 100 fresh pages from a function in a module.
extern "C" {
    fn mmap(address: usize, size: usize, protection: i32, flags: i32, fd: i32, offset: i64) -> *mut u8;
    fn madvise(address: *mut u8, size: usize, advice: i32) -> i32;
}

mod store {
    #[inline(never)]
    pub unsafe fn fill_pages(pages: *mut u8, count: usize) {
        for page in 0..count {
            pages.add(page * 4096).write_volatile(1); // line: fill
        }
    }
}

fn main() {
    const PAGES: usize = 100;
    const READ_WRITE: i32 = 3;
    const PRIVATE_ANONYMOUS: i32 = 0x22;
    const NO_HUGE_PAGES: i32 = 15;

    unsafe {
        let pages = mmap(0, PAGES * 4096, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        madvise(pages, PAGES * 4096, NO_HUGE_PAGES);
        store::fill_pages(pages, PAGES);
        assert!(pages.read_volatile() == 1);
    }
}
