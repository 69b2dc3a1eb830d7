/* The native methods of shop.Pages. */
#include <jni.h>
#include <sys/mman.h>

#define PAGE 4096

JNIEXPORT void Java_shop_Pages_touch(JNIEnv *env, jclass type, jint count);
JNIEXPORT void Java_shop_Pages_callBack(JNIEnv *env, jclass type, jobject task);

JNIEXPORT void Java_shop_Pages_touch(JNIEnv *env __attribute__((unused)), jclass type __attribute__((unused)),
                                     jint count)
{
    size_t size = (size_t)count * PAGE;

    if (!count)
        return;
    volatile char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += PAGE)
        pages[at] = 1;
    munmap((void *)pages, size);
}

JNIEXPORT void Java_shop_Pages_callBack(JNIEnv *env, jclass type __attribute__((unused)), jobject task)
{
    (*env)->CallVoidMethod(env, task,
                           (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V"));
}
