pub mod clang;
