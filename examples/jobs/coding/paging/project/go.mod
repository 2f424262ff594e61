module paging

go 1.21
