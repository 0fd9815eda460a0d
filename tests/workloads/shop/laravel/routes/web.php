<?php

use App\Http\Controllers\CureController;
use App\Http\Controllers\FaultController;
use App\Http\Controllers\ProductController;
use Illuminate\Support\Facades\Route;

Route::get('/', [ProductController::class, 'home']);
Route::get('/products/{id}', [ProductController::class, 'show']);
Route::get('/categories/{slug}', [ProductController::class, 'category']);

Route::get('/faults/n-plus-one/{id}', [FaultController::class, 'nPlusOne']);
Route::get('/faults/slow-query/{id}', [FaultController::class, 'slowQuery']);
Route::get('/faults/slow-remote/{id}', [FaultController::class, 'slowRemote']);
Route::get('/faults/session-lock/{id}', [FaultController::class, 'sessionLock']);
Route::get('/faults/hot-loop/{id}', [FaultController::class, 'hotLoop']);
Route::get('/faults/slow-template/{id}', [FaultController::class, 'slowTemplate']);
Route::get('/faults/outlier/{id}', [FaultController::class, 'outlier']);

foreach (['lazy', 'rates', 'cart', 'logos', 'cycles', 'plugins'] as $fault) {
    Route::get("/$fault/faulty", fn () => (new CureController())->show($fault, 'faulty'));
    Route::get("/$fault/cured", fn () => (new CureController())->show($fault, 'cured'));
}
