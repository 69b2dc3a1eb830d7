/*
 * Every kind of finding. RULE(ID, name) gives FINDING_ID, whose words are `name_rule` in a file in rules/.
 * Whoever includes this file defines the macro first.
 */
RULE(CHURN, churn)
RULE(FORK_COW, fork_cow)
RULE(FIRST_TOUCH, first_touch)
RULE(COLD_FILE, cold_file)
RULE(WASTED_READAHEAD, wasted_readahead)
RULE(THRASHING, thrashing)
RULE(SWAP, swap)
RULE(HUGEPAGE_STALL, hugepage_stall)
RULE(LOCK_WAIT, lock_wait)
RULE(DIRTY_WRITEBACK, dirty_writeback)
RULE(USERFAULTFD, userfaultfd)
RULE(NUMA, numa)

#undef RULE
