module spans

go 1.21
