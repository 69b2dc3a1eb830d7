// Writes to 100 fresh pages from a member of a class template.
#include <cstddef>
#include <sys/mman.h>

namespace store
{
namespace
{
inline __attribute__((always_inline)) void poke(volatile char *byte)
{
    *byte = 1; // line: poke
}
} // namespace

template <typename Cell> struct Table {
    volatile Cell *cells;

    __attribute__((always_inline)) void set(std::size_t index)
    {
        poke(&cells[index]); // line: set
    }

    __attribute__((noipa)) void fill(std::size_t pages)
    {
        for (std::size_t page = 0; page < pages; page++)
            set(page * 4096); // line: fill
    }
};
} // namespace store

int main()
{
    const std::size_t pages = 100;
    void *memory = mmap(nullptr, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
    store::Table<char>{static_cast<char *>(memory)}.fill(pages);
}
