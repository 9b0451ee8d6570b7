package main

import (
	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	uberzap "go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

// setUpLogging sends our own logs and client-go's to one logger.
func setUpLogging(options *zap.Options) logr.Logger {
	if options.StacktraceLevel == nil {
		options.StacktraceLevel = zapcore.PanicLevel
	}
	// controller-runtime adds a sampler, which would drop most of a burst of
	// endpoints or deleted pods. Take the core from beneath it.
	var unsampled zapcore.Core
	options.ZapOpts = append(options.ZapOpts, uberzap.WrapCore(func(core zapcore.Core) zapcore.Core {
		unsampled = core
		return core
	}))
	raw := zap.NewRaw(zap.UseFlagOptions(options))
	logger := zapr.NewLogger(raw.WithOptions(uberzap.WrapCore(func(zapcore.Core) zapcore.Core { return lazyCore{unsampled} })))

	log.SetLogger(logger)
	klog.SetLogger(logger)
	return logger
}

// lazyCore encodes a logger's fields when it first writes. controller-runtime
// makes loggers for every admission request and reconcile, and few are used.
type lazyCore struct{ zapcore.Core }

func (c lazyCore) With(fields []zapcore.Field) zapcore.Core {
	return lazyCore{zapcore.NewLazyWith(c.Core, fields)}
}
